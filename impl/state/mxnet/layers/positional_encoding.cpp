#include <cmath>

#include "state/mxnet/symbols/custom_operator.hpp"

// A custom operator with no inputs: a transformer's table of positions, [length, depth]. The first
// half of a row has sines, and the second the cosines of the same angles.

namespace tensorvet {
namespace {

class FillPositions final : public CustomOperator {
 public:
  void forward(const CustomForward& call) override {
    const Tensor& table = call.outputs[0].tensor;
    const int64_t depth = table.dims()[1];
    const int64_t sines = (depth + 1) / 2;
    std::vector<double> values;
    for (int64_t position = 0; position < table.dims()[0]; ++position) {
      for (int64_t channel = 0; channel < depth; ++channel) {
        const double exponent =
            2 * static_cast<double>(channel % sines) / static_cast<double>(depth);
        const double angle = static_cast<double>(position) / std::pow(10000, exponent);
        values.push_back(channel < sines ? std::sin(angle) : std::cos(angle));
      }
    }
    call.outputs[0].assign(Tensor::from_reals(table.dtype(), table.dims(), values));
  }
};

class PositionalEncoding final : public CustomDefinition {
 public:
  explicit PositionalEncoding(Parameters& p)
      : shape_({p.count("length"), p.count("depth")}), dtype_(p.dtype("dtype", DType::float32)) {
    if (!kFloats.contains(dtype_)) fail("attribute dtype must be a float, not {}", name_of(dtype_));
  }

  Strings arguments() const override { return {}; }

  CustomFacts<Shape> infer_shape(const std::vector<Shape>& /*inputs*/) const override {
    return {.outputs = {shape_}};
  }

  CustomFacts<MaybeDType> infer_type(const std::vector<MaybeDType>& /*inputs*/) const override {
    return {.outputs = {dtype_}};
  }

  std::unique_ptr<CustomOperator> create_operator(
      const std::vector<TensorType>& /*inputs*/) const override {
    return std::make_unique<FillPositions>();
  }

 private:
  Shape shape_;
  DType dtype_;
};

}  // namespace

std::unique_ptr<CustomDefinition> make_positional_encoding(Parameters& parameters) {
  return std::make_unique<PositionalEncoding>(parameters);
}

}  // namespace tensorvet
