#include <cmath>

#include "base/json.hpp"
#include "state/mxnet/formats/symbol_json.hpp"
#include "targets/cli/commands.hpp"
#include "targets/cli/console.hpp"
#include "targets/cli/inspect/summary.hpp"

namespace tensorvet::cli {
namespace {

constexpr size_t kShownMetadataBytes = 200;

// JSON has no numbers for these, so they are spelt as in a case file.
Json sum_json(double sum) {
  if (std::isfinite(sum)) return sum;
  return std::isnan(sum) ? "nan" : sum > 0 ? "inf" : "-inf";
}

void print_as_json(const FileSummary& file) {
  const Strings& names = file.names;
  const Metadata& metadata = file.metadata;
  std::string text = formatted(R"({{"format": {}, )", kInspectFormat);
  if (!metadata.empty()) {
    const auto member = [](const auto& pair) {
      return json_text(pair.first) + ": " + json_text(pair.second);
    };
    text += formatted(R"("metadata": {{{}}}, )", joined(metadata, ", ", member));
  }
  text += R"("arrays": [)";
  for (size_t i = 0; i < file.arrays.size(); ++i) {
    const std::optional<ArraySummary>& array = file.arrays[i];
    Json entry{{"name", names.empty() ? Json() : Json(names[i])},
               {"dtype", array ? Json(array->dtype) : Json()},
               {"shape", array ? Json(array->dims) : Json()},
               {"storage", array ? name_of(array->storage) : "none"},
               {"sum", array && array->sum ? sum_json(*array->sum) : Json()}};
    if (array && array->storage != StorageType::dense) entry["stored"] = array->stored_elements;
    text += (i == 0 ? "\n  " : ",\n  ") + json_text(entry);
  }
  print(text + "\n]}\n");
}

void print_as_table(const FileSummary& file) {
  const Strings& names = file.names;
  const Metadata& metadata = file.metadata;
  std::vector<Strings> rows{{"name", "dtype", "shape", "storage", "sum"}};
  uint64_t elements = 0;
  for (size_t i = 0; i < file.arrays.size(); ++i) {
    const std::string name = names.empty() ? formatted("#{}", i) : names[i];
    if (const std::optional<ArraySummary>& array = file.arrays[i]) {
      std::string storage(name_of(array->storage));
      if (array->storage != StorageType::dense)
        storage += formatted(", {} stored", with_commas(array->stored_elements));
      rows.push_back({name, array->dtype, bracketed(array->dims), storage,
                      array->sum ? formatted("{:.9g}", *array->sum) : ""});
      elements += array->stored_elements;
    } else {
      rows.push_back({name, "", "", "none", ""});
    }
  }
  print(table(rows, "llllr"));
  for (const auto& [key, value] : metadata) {
    print(formatted("{} = {}{}\n", printable(key), printable(value.substr(0, kShownMetadataBytes)),
                    value.size() > kShownMetadataBytes ? "..." : ""));
  }
  print(formatted("{}, {} ({})\n", counted(file.arrays.size(), "array"),
                  counted(elements, "element"), file.format));
}

}  // namespace

ExitStatus inspect(const Path& file, bool as_json) {
  std::optional<FileSummary> shards = summarize_shards(file);
  if (!shards && looks_like_symbol_json(start_of(file))) {
    inspect_symbol(file, as_json);
    return kNothingFound;
  }
  const FileSummary summary = shards ? std::move(*shards) : summarize(file);
  if (as_json) {
    print_as_json(summary);
  } else {
    print_as_table(summary);
  }
  return kNothingFound;
}

}  // namespace tensorvet::cli
