#include "models/model.hpp"

#include <algorithm>
#include <set>

#include "harness/state_steps.hpp"
#include "harness/wire.hpp"

namespace tensorvet {
namespace {

Model::Feed read_feed(ByteReader& in) {
  Model::Feed feed{in.read_string("a name"), parse_dtype(in.read_string("a dtype"))};
  for (auto axes = in.read<uint64_t>("a rank"); axes > 0; --axes) {
    feed.symbols.push_back(in.read_string("a symbol"));
    feed.extents.push_back(in.read<int64_t>("an extent"));
  }
  return feed;
}

void require_runnable(const Model& model) {
  if (model.nodes.empty() || model.nodes.size() > kMaxModelNodes)
    fail("it has {}, and must have 1 to {}", counted(model.nodes.size(), "node"),
         with_commas(kMaxModelNodes));
  std::set<std::string_view> defined;
  for (const Model::Feed& feed : model.feeds) defined.insert(feed.name);
  for (const Input& weight : model.weights) defined.insert(weight.name);
  for (const Model::Node& node : model.nodes) {
    if (node.step.outputs.empty()) fail("the {} has no output", node.title());
    for (const std::string& name : node.step.inputs) {
      if (!name.empty() && !defined.contains(name))
        fail("the {} reads '{}', which is not defined before it", node.title(), name);
    }
    for (const std::string& name : node.step.outputs) {
      if (!name.empty() && !defined.insert(name).second)
        fail("the {} defines '{}' a second time", node.title(), name);
    }
  }
}

}  // namespace

std::string Model::Node::op() const {
  return is_foreign() ? step.attributes.get<std::string>("op") : step.op;
}

std::string Model::Node::title() const {
  if (!name.empty() || step.outputs.empty()) return formatted("{} node '{}'", op(), name);
  return formatted("{} node that makes '{}'", op(), step.outputs.front());
}

Model Model::unpacked(const Path& folder) {
  FileReader in(folder / "model");
  Case whole = decode_case(bytes_of(in.read_string("the graph")));
  Model model{.weights = std::move(whole.inputs), .outputs = whole.observe, .opset = whole.opset};
  const auto names = in.read<uint64_t>("the count of nodes");
  TV_ASSERT(names == whole.steps.size());
  for (Step& step : whole.steps) model.nodes.push_back({in.read_string("a name"), std::move(step)});
  for (auto left = in.read<uint64_t>("the count of inputs"); left > 0; --left)
    model.feeds.push_back(read_feed(in));
  require_runnable(model);
  return model;
}

Model Model::of_case(const Case& the_case) {
  Model model{.outputs = the_case.observe, .opset = the_case.opset, .variant = the_case.variant};
  for (Step step : the_case.steps) {
    if (is_state_step(step.op) || step.runs_backward())
      fail("a graph has only operators that run forward, and {} is not one", step.op);
    step.in_place.clear();
    model.nodes.push_back({"", std::move(step)});
  }
  for (const Input& input : the_case.inputs) {
    if (input.constant) {
      model.weights.push_back(
          {.name = input.name, .tensor = input.tensor.copy(), .constant = true});
      continue;
    }
    Feed feed{input.name, input.tensor.dtype(), input.tensor.dims(), {}, input.tensor.copy()};
    for (int64_t axis = 0; axis < input.tensor.rank(); ++axis) {
      const std::optional<Shape>& declared = input.declared;
      const bool is_dynamic =
          declared && (!declared->has_rank() || (*declared)[axis] == Shape::kUnknown);
      // A case has no names for its extents, so those that are equal are taken for one.
      feed.symbols.push_back(is_dynamic ? formatted("n{}", feed.extents[axis]) : "");
      if (is_dynamic) feed.extents[axis] = Shape::kUnknown;
    }
    model.feeds.push_back(std::move(feed));
  }
  require_runnable(model);
  return model;
}

Strings Model::symbols() const {
  Strings all;
  for (const Feed& feed : feeds) {
    for (const std::string& symbol : feed.symbols) {
      if (!symbol.empty() && std::ranges::count(all, symbol) == 0) all.push_back(symbol);
    }
  }
  return all;
}

Case cut_out(const Model& model, const NodeSet& nodes, const ModelValues& values) {
  Case part{.variant = model.variant, .opset = model.opset};
  std::set<std::string_view> defined{""};
  std::set<std::string_view> read{""};
  for (const size_t node : nodes) {
    const Step& step = model.nodes[node].step;
    for (const std::string& name : step.inputs) {
      read.insert(name);
      if (defined.insert(name).second) part.inputs.push_back(values.at(name));
    }
    defined.insert(step.outputs.begin(), step.outputs.end());
    part.steps.push_back(step);
  }
  for (const Step& step : part.steps) {
    for (const std::string& name : step.outputs) {
      if (!read.contains(name) || std::ranges::count(model.outputs, name) > 0)
        part.observe.push_back(name);
    }
  }
  return part;
}

Tensor stretch_of(const Tensor& tensor, int64_t axis, int64_t begin, int64_t end) {
  Dims dims = tensor.dims();
  dims[axis] = end - begin;
  const int64_t skipped = tensor.size() == 0 ? 0 : begin * tensor.strides()[axis];
  return {tensor.dtype(), dims, tensor.strides(), tensor.offset() + skipped, tensor.storage()};
}

}  // namespace tensorvet
