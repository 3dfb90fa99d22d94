#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "harness/case.hpp"

namespace tensorvet {

// A hook of an outside backend for one of the state steps.
struct StepSupport {
  std::string name;
  DTypeSet dtypes = kAllDTypes;  // Of the case's inputs that it is given.
  AttributeLimits attributes;
  bool takes_others = false;  // Attributes that are not named there.

  bool operator==(const StepSupport&) const = default;
};

// What a backend offers, so that cases are drawn inside it and not thrown away.
struct Capabilities {
  std::string description;  // With versions.
  std::vector<OperatorSupport> operators;
  bool in_place = false;  // It writes an elementwise output over an input, if a step asks.
  bool own_code = false;  // It is this project's: it has every step, and may be given bad cases.
  bool graphs = false;    // It takes several steps as one program, which it may optimise.
  std::vector<OperatorSupport> gradients;
  std::vector<StepSupport> steps;
  double slowness = 1;  // Multiplies the time that a case may take, as for a compiler.
  bool onnx = false;  // It is given ONNX models, so these may have nodes that the reference lacks.
  bool has_definitions = false;  // Its worker is this program, and need not be told of operators.

  // Null if there is none.
  const OperatorSupport* find(const Step& step, DType dtype) const;

  bool offers(std::string_view step) const;
  bool allows(std::string_view step, std::string_view attribute, const Attribute& value) const;

  // Empty if they cover the case.
  std::optional<std::string> why_unsupported(const Case& the_case) const;

  bool operator==(const Capabilities&) const = default;
};

// As a binding in C or CUDA states it. A null `accumulate` is float32.
Arithmetic declared_arithmetic(const char* accumulate, double ulps, bool flush_to_zero, bool tf32);

// What a state step's hook is given. An updater's settings have their defaults filled in.
Attributes attributes_for_hook(const Step& step);

}  // namespace tensorvet
