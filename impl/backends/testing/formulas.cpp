#include "backends/testing/formulas.hpp"

#include "ops/core/axes.hpp"
#include "ops/reduction/reduce.hpp"
#include "tensor/strides.hpp"

namespace tensorvet::faulty {
namespace {

Reduction split_of(const OperatorCall& call) {
  const Dims& dims = call.input(0).dims();
  const std::string_view op = call.op.name;
  if (op.starts_with("Reduce"))
    return split_for_reduction(dims, call.has(1) ? call.input(1).integers() : Dims(),
                               call.attributes);
  const int64_t axis = normalize_axis(
      op == "CumSum" ? call.input(1).integers().front() : call.attributes.integer("axis"),
      std::ssize(dims));
  Reduction split{dims, Dims(dims.size(), 1)};
  const int64_t end = op.ends_with("Normalization") ? std::ssize(dims) : axis + 1;
  for (int64_t i = axis; i < end; ++i) std::swap(split.kept[i], split.folded[i]);
  return split;
}

}  // namespace

std::vector<Dims> rows_of(const OperatorCall& call) {
  const Dims strides = row_major_strides(call.input(0).dims());
  const auto [kept, folded] = split_of(call);
  std::vector<Dims> rows;
  for (const int64_t start : strided_offsets(kept, strides))
    rows.push_back(strided_offsets(folded, strides, start));
  return rows;
}

std::vector<std::pair<Dims, Dims>> factors_of(const OperatorCall& call) {
  Dims a = call.input(0).dims();
  Dims b = call.input(1).dims();
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  const int64_t inner = a.back();
  const int64_t columns = b.back();
  a.back() = b[b.size() - 2] = 1;
  const Dims result = broadcast(Shape(a), Shape(b)).extents();
  const Dims in_a = broadcast_offsets(a, result);
  const Dims in_b = broadcast_offsets(b, result);
  std::vector<std::pair<Dims, Dims>> factors(in_a.size());
  for (size_t i = 0; i < factors.size(); ++i) {
    const int64_t column = in_b[i] % columns;
    factors[i] = {strided_offsets({inner}, {1}, in_a[i] * inner),
                  strided_offsets({inner}, {columns}, (in_b[i] - column) * inner + column)};
  }
  return factors;
}

Tensor broadcast_input(const OperatorCall& call, size_t position) {
  const Tensor& x = call.input(position);
  const Dims& dims = call.output().dims();
  return {x.dtype(), dims, broadcast_strides(x.dims(), x.strides(), dims), x.offset(), x.storage()};
}

void write_output(const OperatorCall& call, const Reals& values) {
  const Tensor& out = call.output();
  out.assign(Tensor::from_reals(out.dtype(), out.dims(), values));
}

}  // namespace tensorvet::faulty
