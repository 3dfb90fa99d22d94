#pragma once

#include <array>
#include <functional>
#include <optional>

#include "search/property.hpp"

// What the properties of state have in common.

namespace tensorvet {

inline constexpr std::array kShapeModes{ShapeMode::legacy, ShapeMode::numpy};

// A case that ran, with every output of its steps observed.
class Trace {
 public:
  Trace(const Case& the_case, const std::vector<Value>& values)
      : case_(the_case), values_(values) {}

  // These throw if the case is not made as a round trip is.
  const Value& output(const Step& step, size_t position = 0) const;
  const Tensor& input(const std::string& name) const;
  Value value(const std::string& name) const;  // An input, or an observed output.
  std::vector<Value> inputs_of(const Step& step) const;
  const Step& saver_of(const Step& load) const;

  // Holds a save to the property that its bytes do not depend on the writer's mode: it must give
  // what each earlier save gave that `saves_the_same` and differs in no other attribute.
  std::optional<Failure> check_save(const Step& save,
                                    const std::function<bool(const Step&)>& saves_the_same) const;

 private:
  const Value& observed(const std::string& name) const;

  const Case& case_;
  const std::vector<Value>& values_;
};

std::string mode_name(const Step& step);

// A failure unless `actual` is `expected`, bit for bit. Handles are all alike. The message ends
// with `but` and the expected element, as in "but was saved as 1".
std::optional<Failure> compare_exactly(const std::string& name, const Value& expected,
                                       const Value& actual, std::string_view but = "expected");

// Throws if the reference refuses a step that takes only arrays. The case is then at fault, and not
// the backend.
void require_valid(const Trace& trace, const Step& step);

// A failure if the step was refused.
std::optional<Failure> expect_success(const Trace& trace, const Step& step);
std::optional<Failure> expect_accepted(const std::string& name, const Value& value);

// A failure unless the value is a refusal.
std::optional<Failure> expect_refusal(const Step& step, const Value& value, std::string_view why);

// Runs the case and gives the first failure that `check_step` sees.
Verdict check_each_step(
    const Case& the_case, Backend& backend,
    const std::function<std::optional<Failure>(const Trace&, const Step&)>& check_step);

// Appends a step, and observes its outputs.
void add_observed_step(Case& the_case, Step step);

}  // namespace tensorvet
