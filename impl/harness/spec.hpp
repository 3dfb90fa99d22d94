#pragma once

#include "device/device.hpp"
#include "harness/case.hpp"
#include "ops/draw_values.hpp"

namespace tensorvet {

// What a fused kernel computes, over symbolic shapes. docs/fused.md has the notation, which is the
// same from Python, C and CUDA.
struct Spec {
  // Stands for any leading axes, which all the inputs that have it share.
  static constexpr std::string_view kLeadingAxes = "...";
  static constexpr int64_t kUnbounded = INT32_MAX;

  // An extent, or else a scalar parameter. Its values are listed, or are those of a range.
  struct Number {
    std::string name;
    std::vector<Attribute> listed;
    int64_t low = 0;
    int64_t high = kUnbounded;
    int64_t step = 1;
    bool is_extent = false;

    // Its values from the first. Those of an extent leave out 0, unless there is no other.
    int64_t options() const;
    Attribute option(int64_t position) const;
    bool allows(int64_t value) const;
  };

  // A sum of products of extents and whole numbers, as in 2*n + 1.
  using Size = std::vector<Strings>;

  enum class Distinct : uint8_t { no, in_rows, everywhere };

  struct Argument {
    std::string name;
    std::optional<DType> dtype;  // Without one, the binding's.
    bool has_leading_axes = false;
    std::vector<Size> shape;
    Values values = Values::any;
    bool is_positive = false;
    std::optional<Size> below;       // Of indices.
    std::optional<int64_t> ignored;  // One more value that indices may have, such as -100.
    Distinct distinct = Distinct::no;
  };

  struct Expression {
    enum class Form : uint8_t { name, literal, list, call };

    Form form;
    std::string name;  // Of a value, or of the operator that is called.
    Attribute literal;
    std::vector<Expression> items;
    std::string keyword;  // That it is passed by, if any.
  };

  struct Assignment {
    Strings names;
    Expression call;
  };

  // Throws with the line and the word at which the text goes wrong.
  static Spec parse(std::string_view text);

  std::vector<Number> numbers;
  std::vector<Argument> arguments;
  std::vector<Assignment> assignments;
  Strings outputs;
  bool has_free_ties = false;
  std::map<std::string, std::string> in_place;  // An output, and the input that it is written over.
};

// `numbers` has a value for each of a spec's, and the leading axes under their name.
int64_t size_of(const Spec::Size& size, const Attributes& numbers);

// A binding to a spec, in one direction.
struct FusedKernel {
  // Throws, naming the step at fault, unless the spec makes sense in each of the dtypes.
  FusedKernel(OperatorSupport its_support, bool runs_backward);

  // A forward call whose inputs have their types, and no values yet.
  struct Outline {
    Case the_case;
    double work = 0;  // About the count of elements and products that it computes.
  };

  // Throws, naming the step at fault and the numbers, if they do not suit the spec.
  Outline outline(DType dtype, const Attributes& numbers) const;

  // An input that has more distinct elements than there are values for, if the outline has one.
  const Spec::Argument* crowded_input(const Case& outline) const;

  OperatorSupport support;
  Spec spec;
  bool is_backward;
};

}  // namespace tensorvet
