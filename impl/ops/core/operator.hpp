#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "bounds/reference_tensor.hpp"
#include "ir/graph.hpp"
#include "ops/core/breach.hpp"
#include "ops/core/limits.hpp"

namespace tensorvet {

class Backward;
class Call;
class Draw;
class Term;
struct Operator;

// That of ONNX Runtime's own operators. Their names begin with it.
inline constexpr std::string_view kContribDomain = "com.microsoft";

// Of a tensor that state holds or that an attribute asks for, and of all that a case of state has.
inline constexpr int64_t kMaxEvaluatedElements = int64_t{1} << 24;

// The reference takes 24 bytes for an element. A case with more is judged in pieces, or refused.
inline constexpr int64_t kMaxElementsAtOnce = int64_t{1} << 26;

// Only an axis that is never stepped along can have a larger one, and it would overflow in bytes.
inline constexpr int64_t kMaxStride = int64_t{1} << 48;

// An empty tensor's other extents still size strides, and other runtimes' loops.
bool has_modest_extents(const Dims& dims);

// Throws if so many results, each a sum of so many products, would take too long.
void require_affordable(int64_t results, int64_t products_each);

// What is known of a tensor before it exists.
struct TensorType {
  DType dtype;
  Shape shape;
  std::optional<Dims> values;  // Of an operand that steers shapes, where they are known.
  std::shared_ptr<const ReferenceTensor> contents;  // Likewise, of one that is measured.
};

// One entry for each input; an omitted optional input is empty.
using InputTypes = std::vector<std::optional<TensorType>>;

struct Operand {
  enum class Role : uint8_t {
    data,       // All data operands of a call share one of the operator's dtypes.
    condition,  // bool
    parameter,  // Numbers with a dtype of their own.
    index,      // Positions of elements.
    steering,   // Axes, extents or bounds, whose values decide the output's shape.
  };
  enum class Arity : uint8_t { required, optional, variadic };

  std::string_view name;
  Role role = Role::data;
  Arity arity = Arity::required;
  DTypeSet dtypes;  // Unless the role is data.
  bool is_scalar = false;
  // Its elements decide the output's shape or what is read, though it does not steer.
  bool is_measured = false;
  bool is_mask = false;  // Its infinities hide scores, and spoil nothing.

  // Its elements may count from the end.
  bool holds_positions() const;
  bool decides_shape() const { return role == Role::steering || is_measured; }
};

inline constexpr DTypeSet kIndexDTypes{DType::int64, DType::int32};

inline Operand parameter_operand(std::string_view name, DTypeSet dtypes) {
  return {name, Operand::Role::parameter, Operand::Arity::required, dtypes};
}
inline Operand index_operand(std::string_view name, DTypeSet dtypes = kIndexDTypes) {
  return {name, Operand::Role::index, Operand::Arity::required, dtypes};
}
inline Operand steering_operand(std::string_view name, DTypeSet dtypes = {DType::int64}) {
  return {name, Operand::Role::steering, Operand::Arity::required, dtypes};
}
inline Operand measured_operand(std::string_view name, DTypeSet dtypes) {
  return {name, Operand::Role::parameter, Operand::Arity::required, dtypes, false, true};
}
inline Operand scalar_operand(std::string_view name, DTypeSet dtypes) {
  return {name, Operand::Role::parameter, Operand::Arity::required, dtypes, true, true};
}
inline Operand omissible(Operand operand) {
  operand.arity = Operand::Arity::optional;
  return operand;
}

struct AttributeSpec {
  std::string_view name;
  AttributeType type;
  std::optional<Attribute> fallback;    // Without one, the operator requires or derives it.
  std::vector<std::string_view> words;  // All that a string may be, if that is a closed list.
  bool is_flag = false;

  // It is an axis, which may count from the end.
  bool is_position() const;
  // Its many values take one path through a runtime.
  bool is_open_ended() const;
};

inline AttributeSpec flag_spec(std::string_view name, bool fallback) {
  return {
      .name = name, .type = AttributeType::integer, .fallback = fallback ? 1 : 0, .is_flag = true};
}

// The first of the words is the default.
inline AttributeSpec word_spec(std::string_view name, std::vector<std::string_view> words) {
  return {name, AttributeType::string, std::string(words.front()), std::move(words)};
}

inline AttributeSpec real_spec(std::string_view name, float fallback) {
  return {name, AttributeType::real, double{fallback}};
}

inline AttributeSpec integer_spec(std::string_view name, std::optional<Attribute> fallback = {}) {
  return {name, AttributeType::integer, std::move(fallback)};
}

// The arguments of an operator's `infer`. They have passed the checks that its signature implies.
struct Inference {
  const InputTypes& inputs;
  const Attributes& attributes;
  size_t outputs = 1;  // How many the caller names, for when the inputs do not yet say.
  const Operator* op = nullptr;

  bool has(size_t input) const { return input < inputs.size() && inputs[input].has_value(); }
  const TensorType& operator[](size_t input) const;

  // The input's extents, of which any may be unknown. Throws if it has another rank.
  Dims extents(size_t input, std::string_view name, int64_t rank) const;
};

// Throws unless the shape may have at least this rank. `name` is the operand's.
void require_min_rank(std::string_view name, const Shape& shape, int64_t rank);

// Throws unless the shape may be `wanted`.
void require_shape(std::string_view name, const Shape& shape, const Shape& wanted);

// Both throw an Error that names the attribute.
int64_t integer_at_least(const Attributes& attributes, std::string_view name, int64_t least);
DType dtype_attribute(const Attributes& attributes, std::string_view name, DTypeSet allowed);

// The arguments of an operator's `evaluate`. They have passed `infer`, which also gave each output
// its dtype and dims; `evaluate` gives it elements, and other dims if its reading has them.
struct Evaluation {
  std::span<const ReferenceTensor* const> inputs;
  const Attributes& attributes;
  const Arithmetic& arithmetic;
  std::vector<ReferenceTensor>& outputs;
  // The backend's own indices for the last output, if it is followed.
  const Dims* chosen = nullptr;
  const Operator* op = nullptr;

  Reading reading() const { return arithmetic.reading; }
  bool has(size_t input) const { return input < inputs.size() && inputs[input] != nullptr; }
  const ReferenceTensor& operator[](size_t input) const { return *inputs[input]; }
  ReferenceTensor& output() const { return outputs.front(); }

  // An input's elements as real numbers, each as its own dtype's arithmetic loads it.
  std::vector<Bounded> loaded(size_t input) const;

  // An attribute as a factor. ONNX keeps it as a float32, and may cast it to the data's dtype.
  Bounded real_attribute(std::string_view name) const;
};

// For an axis of a call's result along which no element depends on another: the axis of each input
// that goes with it. The other inputs are needed whole.
using InputAxes = std::map<size_t, int64_t>;

// That of a shape which broadcasts to `result`, if it has the whole axis.
void add_if_it_spans(InputAxes& axes, size_t input, const Dims& dims, const Dims& result,
                     int64_t axis);

// The same for each input.
InputAxes broadcast_axes(const Inference& in, const Dims& result, int64_t axis);

// The axis of the first input that has the same elements as this one of a result in the same order.
std::optional<InputAxes> relabelled_axis(const Inference& in, const Dims& result, int64_t axis);

// For a result that is like its data operands but for the axes that are listed.
std::optional<InputAxes> axis_apart_from(const Dims& axes, const Inference& in, int64_t axis);
// For an operator that works on each line of its first input along the attribute `axis`.
std::optional<InputAxes> any_other_axis(const Inference& in, const Dims& result, int64_t axis);

// How an operator's outputs hold the elements of its data operands.
enum class Moves : uint8_t {
  nothing,      // It computes them.
  converting,   // Each in its place, in another dtype.
  relabelling,  // All, in their order.
  copying,      // Some, anywhere, and it may fill in others.
};

// States an operator's outputs in other operators. See ops/core/body.hpp.
using Formula = std::vector<Term> (*)(Call&);

// An operator of ONNX or of ONNX Runtime, defined in one place.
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

  // A call may leave out every output but the first.
  bool has_optional_outputs = false;

  // It makes something finite of the -inf of a mask, so masks are worth drawing before it.
  bool takes_masks = false;

  // The dtype that a call is said to run in, for an operator with no data operand.
  DType (*dtype_made)(const Attributes&) = nullptr;

  // States the gradients of the inputs in other operators. Null if it is not differentiable.
  void (*gradient)(Backward&) = nullptr;

  // Ways to break the rules that `infer` and `evaluate` add to those of the signature.
  std::vector<Breach> breaches;

  Moves moves = Moves::nothing;
  // For an input of indices, the table of which it takes whole slices, along the attribute `axis`.
  std::map<size_t, size_t> lookups;
  bool reads_only_shape = false;  // Of its input, and no element.
  bool selects_by_value = false;  // Its shape takes the values of a whole operand to work out.

  // The count of products that a call computes, given those of its elements. Null for none.
  double (*cost)(double first_input, double second_input, double output) = nullptr;
  double cost_of_an_element = 1;  // Of its outputs, to the reference.
  // Given a valid call's first result and one of its axes. An elementwise operator needs none.
  using Independence = std::optional<InputAxes> (*)(const Inference&, const Dims& result,
                                                    int64_t axis);
  Independence independence = nullptr;

  std::string_view domain;  // Empty for ONNX's own.
  // The first opset of that domain in which it has this meaning, where ONNX's schemas do not show
  // that; and the same for a call, where it depends on the arguments.
  int64_t since = 0;
  int64_t (*call_since)(const Inference&) = nullptr;

  DTypeSet later_dtypes;  // Those of its dtypes that came after kDefaultOpset.

  // Two runs of such a call may rightly differ.
  bool (*is_random)(const Inference&) = nullptr;

  Formula body = nullptr;

  DTypeSet dtypes_in(int64_t opset) const {
    return opset > kDefaultOpset ? dtypes : dtypes - later_dtypes;
  }

  bool is_a_lookup() const { return moves == Moves::copying && !lookups.empty(); }  // And no more.
  bool is_a_product() const { return cost != nullptr; }  // Of its first two inputs.
  bool only_moves() const { return moves == Moves::relabelling || moves == Moves::copying; }

  // The operand that the input at this position is for.
  const Operand& operand_at(size_t input) const;

  bool is_variadic() const {
    return !operands.empty() && operands.back().arity == Operand::Arity::variadic;
  }

  Operator with(void (*its_gradient)(Backward&)) &&;
  Operator with(std::vector<Breach> its_breaches) &&;
  Operator with(Independence its_independence) &&;
  Operator taking_masks() &&;
  Operator moving(Moves how) &&;
};

// Each extent of a matrix product is in two of its three tensors.
double cost_of_a_product(double first_input, double second_input, double output);

// All that `infer` can use of a tensor as this operand.
TensorType known_type(const Operand& operand, const Tensor& tensor);
TensorType known_type(const Operand& operand, const ReferenceTensor& tensor);

// About the count of elements and products that a call computes. What is unknown counts as none.
double work_of(const Operator& op, const InputTypes& inputs, const Attributes& attributes,
               const std::vector<TensorType>& outputs);

// These three throw an Error that names the operator, the rule and the offending value.
Attributes with_defaults(const Operator& op, const InputTypes& inputs, const Attributes& given);
std::vector<TensorType> infer(const Operator& op, const InputTypes& inputs, const Attributes& given,
                              size_t outputs = 1);
std::vector<ReferenceTensor> evaluate(const Operator& op,
                                      std::span<const ReferenceTensor* const> operands,
                                      const Attributes& given, const Arithmetic& arithmetic,
                                      const Dims* chosen = nullptr);

}  // namespace tensorvet
