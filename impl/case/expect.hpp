#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "case/case.hpp"
#include "ops/core/backward.hpp"

// What the reference says of a case's operator steps. All of it throws if the case is not valid.

namespace tensorvet {

enum class Knowledge : uint8_t {
  full,
  declared,  // Of an input with a declared shape, only that and its dtype.
};

// The inferred type of each input, and of each operator's output. State steps are passed over.
class CaseTypes {
 public:
  CaseTypes(const Case& the_case, Knowledge knowledge);

  const TensorType& of(const std::string& name) const;
  InputTypes inputs_of(const Step& step) const;

  // The dtype that an operator or a kernel is said to run in.
  DType data_dtype(const Step& step) const;
  // With the defaults filled in.
  Attributes attributes_of(const Step& step) const;

  GradientProgram backward_pass(const Step& step, Subgradient subgradient) const;

 private:
  void check_backward(const Operator& op, const Step& step) const;
  std::map<std::string, TensorType> types_;
};

// Whether the step may write an output of this type over the case's input of this name.
bool can_overwrite(const Case& the_case, const Step& step, const std::string& input,
                   const TensorType& output);

using ArithmeticOf = std::function<Arithmetic(const Step&, DType)>;

// Is given each constant and each result before later steps use it, and may change what they see.
using Carry = std::function<void(const std::string& name, ReferenceTensor&)>;

// Views and strides of zero let a short file ask for hours of work.
struct WorkLimits {
  int64_t elements_held = kMaxElementsAtOnce;
  int64_t elements_read = int64_t{1} << 27;
  int64_t products = int64_t{1} << 31;
};

// A task's own shape cannot be made smaller, and is worth a minute.
inline constexpr WorkLimits kLimitsOfATask{int64_t{1} << 27, int64_t{1} << 31, int64_t{1} << 37};

// One tensor for each name that the case observes. Bounds are carried from step to step.
std::vector<ReferenceTensor> expect(const Case& the_case, const ArithmeticOf& arithmetic_of = {},
                                    const Carry& carry = {}, const WorkLimits& limits = {});

}  // namespace tensorvet
