#pragma once

#include <optional>
#include <string>
#include <vector>

#include "case/case.hpp"
#include "case/tracer.hpp"
#include "runner/device.hpp"

namespace tensorvet {

// A backend's hook for one of the state steps.
struct StepSupport {
  static constexpr std::string_view kEveryStep = "*";

  std::string name;
  DTypeSet dtypes = kDefaultDTypes;  // Of the case's inputs that it is given.
  AttributeLimits attributes;
  bool takes_others = false;  // Attributes that are not named there.

  bool operator==(const StepSupport&) const = default;
  TV_FIELDS(name, dtypes, attributes, takes_others)
};

// What a backend offers, so that cases are drawn inside it and not thrown away.
struct Capabilities {
  std::string description;  // With versions.
  std::vector<OperatorSupport> operators;
  bool in_place = false;   // It writes an elementwise output over an input, if a step asks.
  bool validates = false;  // It refuses a case that breaks a rule, and so may be given one.
  bool graphs = false;     // It takes several steps as one program, which it may optimise.
  std::vector<OperatorSupport> gradients;
  std::vector<StepSupport> steps;
  double slowness = 1;  // Multiplies the time that a case may take, as for a compiler.
  bool onnx = false;  // It is given ONNX models, so these may have nodes that the reference lacks.
  bool has_definitions = false;  // Its worker is this program, and need not be told of operators.
  // It runs a fused call or a gradient as the operators that the reference states it in.
  bool decomposes = false;
  bool watches_accesses = false;                  // So it can judge a kernel that has no reference.
  Local<std::shared_ptr<const Tracer>> tracer;    // For the kernels that are traced.
  std::map<std::string, SourceLine> definitions;  // Of what a user has bound, by its subject.

  // Those of the reference.
  static const std::shared_ptr<const Capabilities>& everything();

  // Null if there is none.
  const OperatorSupport* find(const Step& step, DType dtype) const;

  const StepSupport* hook_for(std::string_view step) const;
  bool offers(std::string_view step) const { return hook_for(step) != nullptr; }
  bool offers_every_step() const { return offers(StepSupport::kEveryStep); }
  bool allows(std::string_view step, std::string_view attribute, const Attribute& value) const;

  // Empty if they cover the case.
  std::optional<std::string> why_unsupported(const Case& the_case) const;

  bool operator==(const Capabilities&) const = default;
  TV_FIELDS(description, operators, in_place, validates, graphs, gradients, steps, slowness, onnx,
            has_definitions, decomposes, watches_accesses, tracer, definitions)
};

// As a binding in C or CUDA states it. A null `accumulate` is float32.
Arithmetic declared_arithmetic(const char* accumulate, double ulps, bool flush_to_zero, bool tf32);

// Throws Unsupported for a dtype under a byte. C and CUDA would expect it packed.
void require_whole_bytes(DType dtype);

// What a state step's hook is given.
Attributes attributes_for_hook(const Step& step);

}  // namespace tensorvet
