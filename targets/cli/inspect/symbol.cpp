#include "base/json.hpp"
#include "state/mxnet/formats/symbol_json.hpp"
#include "state/mxnet/symbols/inference.hpp"
#include "targets/cli/commands.hpp"
#include "targets/cli/console.hpp"

namespace tensorvet::cli {
namespace {

// With all that the file alone says of each value.
struct InspectedSymbol {
  SymbolFile file;
  SymbolGraph graph{file.symbol};
  std::vector<Shape> shapes;
  std::vector<MaybeDType> dtypes;

  std::array<std::pair<const char*, const ValueIds*>, 3> lists() const {
    return {{{"argument", &graph.arguments},
             {"auxiliary state", &graph.auxiliary_states},
             {"output", &graph.heads}}};
  }

  std::map<std::string, size_t> operators() const {
    std::map<std::string, size_t> counts;
    for (const GraphNode& node : graph.nodes) {
      if (!node.source->is_variable()) ++counts[node.layer().op];
    }
    return counts;
  }
};

Json shape_json(const Shape& shape) {
  if (!shape.has_rank()) return nullptr;
  Json extents = Json::array();
  for (const int64_t extent : shape.extents())
    extents.push_back(extent == Shape::kUnknown ? Json() : Json(extent));
  return extents;
}

void print_symbol_as_json(const InspectedSymbol& symbol) {
  Json json{{"format", kInspectFormat},
            {"mxnet_version", symbol.file.mxnet_version},
            {"shape_mode", name_of(symbol.file.mode)}};
  for (const auto& [noun, ids] : symbol.lists()) {
    std::string key = std::string(noun) + "s";
    std::ranges::replace(key, ' ', '_');
    json[key] = Json::array();
    for (const size_t id : *ids) {
      const MaybeDType dtype = symbol.dtypes[id];
      json[key].push_back({{"name", symbol.graph.name_of(id)},
                           {"dtype", dtype ? Json(name_of(*dtype)) : Json()},
                           {"shape", shape_json(symbol.shapes[id])}});
    }
  }
  json["operators"] = symbol.operators();
  print(json_text(json) + "\n");
}

void print_symbol_as_table(const InspectedSymbol& symbol) {
  std::vector<Strings> rows{{"name", "role", "dtype", "shape"}};
  Strings totals{counted(symbol.graph.nodes.size(), "node")};
  for (const auto& [noun, ids] : symbol.lists()) {
    totals.push_back(counted(ids->size(), noun));
    for (const size_t id : *ids) {
      const MaybeDType dtype = symbol.dtypes[id];
      rows.push_back({symbol.graph.name_of(id), noun, std::string(dtype ? name_of(*dtype) : "?"),
                      to_string(symbol.shapes[id])});
    }
  }
  print(table(rows, "llll"));
  const auto with_count = [](const auto& entry) {
    return formatted("{} {}", entry.second, entry.first);
  };
  if (!symbol.operators().empty()) print(joined(symbol.operators(), ", ", with_count) + "\n");
  print(formatted("{} (MXNet symbol, version {}, {} shapes)\n", joined(totals),
                  symbol.file.mxnet_version, name_of(symbol.file.mode)));
}

}  // namespace

void inspect_symbol(const Path& file, bool as_json) {
  const std::string text = read_file(file, kMaxSymbolFileBytes);
  at_place(file.string(), [&] {
    InspectedSymbol symbol{read_symbol_json(text)};
    symbol.shapes = infer_shapes(symbol.graph, {});
    symbol.dtypes = infer_dtypes(symbol.graph, {});
    (as_json ? print_symbol_as_json : print_symbol_as_table)(symbol);
  });
}

}  // namespace tensorvet::cli
