#include "ops/product/summed_product.hpp"

namespace tensorvet {

Term product_summed_to(Term a, Term b, const Dims& target) {
  const auto batch_of = [](const Dims& dims) { return Dims(dims.begin(), dims.end() - 2); };
  const Dims batch = broadcast(Shape(batch_of(a.dims())), Shape(batch_of(b.dims()))).extents();
  const auto rows = std::ssize(batch);
  Dims wanted = batch_of(target);
  wanted.insert(wanted.begin(), batch.size() - wanted.size(), 1);
  if (wanted == batch) return a.then("MatMul", {b}).reshaped(target);

  Dims kept;
  Dims summed;
  int64_t depth = a.dims().back();
  for (int64_t axis = 0; axis < rows; ++axis) {
    (wanted[axis] == batch[axis] ? kept : summed).push_back(axis);
    if (wanted[axis] != batch[axis]) depth *= batch[axis];
  }
  // As [kept, rows, summed and columns].
  const auto lengthened = [&](Term factor) {
    const Dims own = factor.dims();
    Dims whole = batch;
    whole.insert(whole.end(), own.end() - 2, own.end());
    Dims perm = kept;
    perm.push_back(rows);
    perm.insert(perm.end(), summed.begin(), summed.end());
    perm.push_back(rows + 1);
    return factor.expanded(whole).transposed(perm).reshaped(
        {element_count(wanted), whole[rows], depth});
  };
  return lengthened(a).then("MatMul", {lengthened(b.flipped()).flipped()}).reshaped(target);
}

}  // namespace tensorvet
