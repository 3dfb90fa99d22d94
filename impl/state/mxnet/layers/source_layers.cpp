#include <cmath>

#include "state/mxnet/layers/families.hpp"

// Nodes with no inputs.

namespace tensorvet {
namespace {

Layer source_of(const Shape& shape, MaybeDType dtype) {
  return {.inputs = {},
          .shapes = [shape](ShapeFacts& facts) { facts.learn_output(shape); },
          .dtypes = [dtype](DTypeFacts& facts) { facts.learn_output(dtype); }};
}

// One that was made for an operator often has a copy of its attributes, which mean nothing here.
Layer variable_layer(Parameters& p) {
  p.ignore_the_rest();
  const int64_t dtype = p.integer("__dtype__", -1);
  const int64_t storage = p.integer("__storage_type__", -1);
  const MaybeDType stated =
      dtype < 0 || dtype > INT32_MAX ? MaybeDType() : find_dtype(&DTypeRow::mxnet_flag, dtype);
  if (dtype != -1 && !stated) fail("attribute __dtype__ is {}, which is unknown", dtype);
  if (storage < -1 || storage > static_cast<int64_t>(StorageType::csr))
    fail("attribute __storage_type__ is {}, not 0, 1 or 2", storage);
  Layer layer = source_of(p.shape("__shape__"), stated);
  if (storage >= 0) {
    layer.storage = [storage](StorageFacts& facts) {
      if (!facts.outputs[0]) facts.learn_output(static_cast<StorageType>(storage));
    };
  }
  return layer;
}

template <int kValue>
Layer filled_layer(Parameters& p) {
  p.ignore({"ctx"});
  Layer layer = source_of(p.shape("shape"), p.dtype("dtype", DType::float32));
  layer.forward = [](Lowering& node) {
    node.set_output(node.terms.filled(node.output_dims(), kValue, node.outputs[0].dtype));
  };
  return layer;
}

Layer arange_layer(Parameters& p) {
  p.ignore({"ctx"});
  const bool has_stop = p.has("stop");
  const bool is_open = p.flag("infer_range", false) && !has_stop;
  const double start = has_stop || is_open ? p.real("start") : 0;
  const double step = p.real("step", 1);
  const int64_t repeat = p.count("repeat", 1);
  const double steps =
      is_open ? 0 : std::ceil((p.real(has_stop ? "stop" : "start") - start) / step);
  if (std::isnan(steps) || steps < 0 || steps * static_cast<double>(repeat) > kMaxEvaluatedElements)
    fail("the range has {} steps, not 0 to {}", steps, with_commas(kMaxEvaluatedElements / repeat));
  Layer layer = source_of(Shape({is_open ? Shape::kUnknown : static_cast<int64_t>(steps) * repeat}),
                          p.dtype("dtype", DType::float32));
  layer.forward = [=](Lowering& node) {
    Dims counts = counting(node.output_dims()[0]);
    for (int64_t& count : counts) count /= repeat;
    const Term values = node.terms.list(counts).as(DType::float64) * step + start;
    node.set_output(values.as(node.outputs[0].dtype));
  };
  return layer;
}

}  // namespace

std::vector<LayerKind> source_layers() {
  return {{kVariable, variable_layer},
          {"_zeros", filled_layer<0>},
          {"_ones", filled_layer<1>},
          {"_arange", arange_layer}};
}

}  // namespace tensorvet
