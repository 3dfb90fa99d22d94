#pragma once

#include <functional>
#include <mutex>

#include "ir/graph.hpp"

// A kernel whose reference is PyTorch code has no spec to instantiate. A worker traces that code
// for each call, and states it as a spec in which every extent is a number.

namespace tensorvet {

// The setting that names the task of a solution, and the two kernels that the solution then is.
inline constexpr const char* kAgainstSetting = "against";
inline constexpr std::string_view kTaskShape = "task_shape";
inline constexpr std::string_view kOtherShapes = "other_shapes";
inline constexpr std::string_view kOnlyForSpecialInputs = "it is right for finite inputs";

struct TraceRequest {
  std::string kernel;
  bool is_backward = false;
  Attributes symbols;
  std::vector<ValueType> inputs;  // A task works them out for itself.
  bool wants_examples = false;

  TV_FIELDS(kernel, is_backward, symbols, inputs, wants_examples)
};

struct TracedSpec {
  std::string error;  // If not empty, why the reference cannot be stated for that call.
  std::string spec;
  std::vector<Input> constants;  // That the spec names.
  std::vector<Input> examples;   // The inputs whose values are the task's own, if they are wanted.

  TV_FIELDS(error, spec, constants, examples)
};

// Any thread may call it.
using Tracer = std::function<TracedSpec(const TraceRequest&)>;

// Generators and shrinkers come back to the same extents, and a trace takes a millisecond or more.
class TracedGraphs {
 public:
  explicit TracedGraphs(Tracer tracer) : tracer_(std::move(tracer)) {}

  // Both throw if the reference refuses the call, or cannot be stated.
  std::shared_ptr<const Graph> graph_for(const TraceRequest& request);
  std::vector<Input> examples_for(TraceRequest request);

 private:
  struct Traced {
    std::string error;
    std::shared_ptr<const Graph> graph;
  };

  Tracer tracer_;
  std::mutex mutex_;
  std::map<std::string, Traced> graphs_;
  size_t held_ = 0;  // Steps, and elements of constants.
  std::pair<std::string, std::vector<Input>> last_examples_;
};

}  // namespace tensorvet
