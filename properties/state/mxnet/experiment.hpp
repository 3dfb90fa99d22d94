#pragma once

#include "search/property.hpp"
#include "state/mxnet/executor_steps.hpp"

// What the properties of the executor have in common. Each reads its case, and then has the backend
// run further cases, which are that one done in other ways.

namespace tensorvet {

// A case's inputs and symbols, as the host makes them. Throws if it cannot.
class CaseSymbols {
 public:
  explicit CaseSymbols(const Case& the_case);

  void hold(const Input& input) { values_.emplace(input.name, input.tensor); }

  // Runs the step on the host, and keeps its values.
  void add(const Step& step);

  bool has(const std::string& name) const { return values_.contains(name); }

  // The inputs of a step, with handles for its executors.
  std::vector<Value> inputs_of(const Step& step) const;

  template <class Object>
  Object& object(const std::string& name) const {
    return StepCall{{.op = "a step", .inputs = {name}}, std::span(&values_.at(name), 1)}
        .object<Object>(0);
  }

  const Symbol& symbol(const std::string& name) const { return object<Symbol>(name); }

  std::vector<Step> steps;           // Those that make symbols.
  std::vector<Step> executor_steps;  // The others.

 private:
  std::map<std::string, Value> values_;
};

// Builds a case whose outputs are all observed, and runs it.
class Experiment {
 public:
  // It starts with these steps, and with the inputs of `origin` that they read.
  Experiment(const std::vector<Step>& steps, const Case& origin);

  // The name of a value that holds the array, or an empty one for a NoArray.
  std::string hold(const Array& array);
  Strings hold(const std::string& first, const std::vector<Array>& arrays);

  // Returns the names of its outputs.
  Strings add(std::string op, Attributes attributes, Strings inputs, size_t outputs = 1);

  // What is added next goes right after this step, and not at the end.
  void continue_after(const Step& step);

  void run(Backend& backend);
  const Value& operator[](const std::string& name) const { return values_.at(name); }
  std::vector<Value> operator[](const Strings& names) const;

 private:
  std::string new_name() { return formatted("~{}", ++names_); }

  Case case_;
  size_t names_ = 0;
  size_t next_step_;
  std::map<std::string, Value> values_;
};

// One bind, one forward pass, and a backward pass for each list of head gradients.
struct FreshRun {
  struct Results {
    std::vector<Value> outputs;    // And then the monitor's events.
    std::vector<Value> gradients;  // Likewise, of the last backward pass.
    std::vector<Value> states;     // After the forward pass.
  };

  Results on(Backend& backend, const Case& origin) const;

  std::vector<Step> symbol_steps;
  std::string symbol;
  std::shared_ptr<const SymbolGraph> graph;
  std::vector<Array> arrays;
  Attributes bind;
  Attributes forward;
  std::vector<std::vector<Array>> heads;
  std::optional<bool> monitor_all;
};

// From a Bind, with no pass yet.
FreshRun fresh_run_of(const CaseSymbols& symbols, const Step& bind);

// Throws if a backward pass may write a state. Only custom_op follows that.
void require_repeatable_backward(const SymbolGraph& graph);

// The first failure, fault or unsupported case ends `property`, and is its verdict.
Verdict first_failure_of(const std::function<void()>& property);

// An outside runtime may fuse steps and reorder sums, and a layer has no bound. So where it agrees
// in the leading half of the bits, the difference is a convention.
Verdict allowing_for_rounding(Verdict verdict, const Backend& backend);

// These end the property with a failure. `but` is as in compare_exactly.
[[noreturn]] void end_with(Failure failure);
void require_same(const std::string& name, const Value& expected, const Value& actual,
                  std::string_view but);
void require_accepted(const std::string& name, const Value& value);
void require_refused(const std::string& name, const Value& value, std::string_view why);

// For sums in which a term of zeros may be left out. It takes -0 for 0, any NaN for another, and
// any storage type.
void require_equal(const std::string& name, const Tensor& expected, const Value& actual,
                   std::string_view but);

// Ends the property unless the value is an array.
Array array_in(const std::string& name, const Value& value);

}  // namespace tensorvet
