#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ops/attributes.hpp"
#include "tensor/reference_tensor.hpp"

namespace tensorvet {

class Draw;

// Far above what a generator draws. It keeps a hand-written case from exhausting the machine.
inline constexpr int64_t kMaxEvaluatedElements = int64_t{1} << 24;

// Throws if so many results, each a sum of so many products, would take too long.
void require_affordable(int64_t results, int64_t products_each);

// What is known of a tensor before it exists.
struct TensorType {
  DType dtype;
  Shape shape;
  std::optional<Dims> values;  // Of an operand that steers shapes, where they are known.
};

// One entry for each input; an omitted optional input is empty.
using InputTypes = std::vector<std::optional<TensorType>>;

struct Operand {
  enum class Role : uint8_t {
    data,       // All data operands of a call share one of the operator's dtypes.
    condition,  // bool
    exponent,   // A number with a dtype of its own.
    index,      // Positions of elements.
    steering,   // Axes, extents or bounds, whose values decide the output's shape.
  };
  enum class Arity : uint8_t { required, optional, variadic };

  std::string_view name;
  Role role = Role::data;
  Arity arity = Arity::required;
  DTypeSet dtypes;  // Unless the role is data.
  bool is_scalar = false;
};

inline constexpr DTypeSet kIndexDTypes{DType::int64, DType::int32};

struct AttributeSpec {
  std::string_view name;
  AttributeType type;
  std::optional<Attribute> fallback;    // Without one, the operator requires or derives it.
  std::vector<std::string_view> words;  // All that a string may be, if that is a closed list.
};

// The arguments of an operator's `infer`. They have passed the checks that its signature implies.
struct Inference {
  const InputTypes& inputs;
  const Attributes& attributes;
  size_t outputs = 1;  // How many the caller names, for when the inputs do not yet say.

  bool has(size_t input) const { return input < inputs.size() && inputs[input].has_value(); }
  const TensorType& operator[](size_t input) const;
};

// The arguments of an operator's `evaluate`. They have passed `infer`, which also gave each output
// its dtype and dims; `evaluate` gives it elements.
struct Evaluation {
  std::span<const ReferenceTensor* const> inputs;
  const Attributes& attributes;
  const Arithmetic& arithmetic;
  std::vector<ReferenceTensor>& outputs;

  bool has(size_t input) const { return input < inputs.size() && inputs[input] != nullptr; }
  const ReferenceTensor& operator[](size_t input) const { return *inputs[input]; }
  ReferenceTensor& output() const { return outputs.front(); }

  // An attribute as a factor. ONNX keeps it as a float32, and may cast it to the data's dtype.
  Bounded real_attribute(std::string_view name) const;
};

// An operator of ONNX opset 25, defined in one place.
struct Operator {
  std::string_view name;
  DTypeSet dtypes;
  std::vector<Operand> operands;
  std::vector<AttributeSpec> attributes;

  // Each output element depends only on the input elements at its index, so it can run in place.
  bool elementwise = false;

  // Draws arguments that are valid by construction.
  void (*draw)(Draw&);

  // Checks the constraints and gives all that is certain of the outputs, from partial knowledge.
  std::vector<TensorType> (*infer)(const Inference&);

  void (*evaluate)(const Evaluation&);

  // Fills in defaults that depend on the inputs.
  void (*derive_attributes)(const Inference&, Attributes&) = nullptr;

  // Names those of the operator's own special cases that a valid call takes, if runtimes tend to
  // have separate code for them. Failures on different paths are different findings.
  Strings (*special_paths)(const Inference&) = nullptr;

  // The operand that the input at this position is for.
  const Operand& operand_at(size_t input) const;
};

// All that `infer` can use of a tensor in this role.
TensorType known_type(Operand::Role role, const Tensor& tensor);

// These three throw an Error that names the operator, the rule and the offending value.
Attributes with_defaults(const Operator& op, const InputTypes& inputs, const Attributes& given);
std::vector<TensorType> infer(const Operator& op, const InputTypes& inputs, const Attributes& given,
                              size_t outputs = 1);
std::vector<ReferenceTensor> evaluate(const Operator& op,
                                      std::span<const ReferenceTensor* const> inputs,
                                      const Attributes& given, const Arithmetic& arithmetic);

}  // namespace tensorvet
