#pragma once

#include <functional>
#include <map>

#include "ir/graph.hpp"

// If, Loop, Scan and the operators on sequences and optionals. Once the conditions are known, such
// steps come down to plain operators on tensors. A backend that takes ONNX runs them as they are,
// and the reference runs those. Sequences and optionals exist only between steps.

namespace tensorvet {

std::span<const std::string_view> control_steps();
bool is_control_step(std::string_view op);

// Its inputs, and what its graphs read from outside.
Strings reads_of(const Step& step);

// Calls `visit` for each step, and for those of its graphs.
void for_each_step_within(std::span<const Step> steps,
                          const std::function<void(const Step&)>& visit);

// Runs the plain steps, as they come. Every name is new.
class StepRunner {
 public:
  virtual ~StepRunner() = default;

  virtual void define(const Input& constant) = 0;
  // `origin` is the step of a graph that it stands for. Without one it only moves elements.
  virtual void run(const Step& plain, const Step* origin) = 0;

  virtual Dims dims_of(const std::string& name) = 0;
  virtual Reals values_of(const std::string& name) = 0;
};

// What a name stands for: one tensor, or a sequence of them. An optional may hold neither.
struct Held {
  Strings tensors;
  bool is_a_sequence = false;
  bool is_optional = false;

  bool is_a_tensor() const { return !is_a_sequence && !is_optional; }
  const std::string& tensor() const;  // Throws unless it is one.
};

class Unroller {
 public:
  explicit Unroller(StepRunner& runner) : runner_(runner) {}

  // A step of the outermost graph. Those of its results that are tensors keep their names.
  void run(const Step& step);

  // Whether it needs this: it is a control step, or it reads what is no tensor.
  bool is_needed_by(const Step& step) const;

  // For the control steps themselves.
  using Arguments = std::vector<std::optional<Held>>;
  std::vector<Held> call(const Graph& graph, const std::vector<Held>& arguments);
  std::string emit(std::string op, Strings inputs, Attributes attributes = {});
  std::string constant(const Tensor& tensor);
  std::string integers(const Dims& dims, const Dims& values);
  StepRunner& runner() const { return runner_; }

 private:
  using Scope = std::map<std::string, Held>;

  Held find(const std::string& name) const;
  std::vector<Held> results_of(const Step& step);
  std::string fresh_name(const std::string& stem);

  StepRunner& runner_;
  std::vector<Scope> scopes_{1};
  std::map<const Input*, std::string> constants_;  // Of graphs, which a loop meets many times.
  size_t names_ = 0;
};

// The meaning of each control step, in control_steps.cpp.
std::vector<Held> run_control_step(Unroller& unroller, const Step& step,
                                   const Unroller::Arguments& arguments);

}  // namespace tensorvet
