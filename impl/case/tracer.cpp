#include "case/tracer.hpp"

#include "ir/spec_parser.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMostHeld = 1 << 19;
constexpr size_t kMaxTraceBytes = 1 << 21;

std::string key_of(const TraceRequest& request) {
  std::string key =
      joined(request.inputs, " ", [](const auto& type) { return name_of(type.dtype); });
  for (const auto& [name, value] : request.symbols) key += " " + to_string(value);
  return key;
}

}  // namespace

std::shared_ptr<const Graph> TracedGraphs::graph_for(const TraceRequest& request) {
  const std::scoped_lock lock(mutex_);
  const std::string key = key_of(request);
  if (!graphs_.contains(key)) {
    if (held_ > kMostHeld) {
      graphs_.clear();
      held_ = 0;
    }
    TracedSpec trace = tracer_(request);
    Graph graph = trace.error.empty() ? parse_spec(trace.spec, kMaxTraceBytes) : Graph();
    graph.constants = std::move(trace.constants);
    held_ += graph.steps.size() + 1;
    for (const Input& constant : graph.constants) held_ += constant.size() / 64;
    graphs_[key] = {std::move(trace.error), std::make_shared<const Graph>(std::move(graph))};
  }
  const auto& [error, graph] = graphs_[key];
  if (!error.empty()) fail("{}", error);
  return graph;
}

std::vector<Input> TracedGraphs::examples_for(TraceRequest request) {
  const std::scoped_lock lock(mutex_);
  if (const std::string key = "examples" + key_of(request); key != last_examples_.first) {
    request.wants_examples = true;
    TracedSpec trace = tracer_(request);
    if (!trace.error.empty()) fail("{}", trace.error);
    last_examples_ = {key, std::move(trace.examples)};
  }
  return last_examples_.second;
}

}  // namespace tensorvet
