#include "tensor/sparse.hpp"

#include "properties/tests/support.hpp"

namespace tensorvet {
namespace {

SparseTensor csr_of(const Dims& indptr, const Dims& columns) {
  return {StorageType::csr,
          {2, 3},
          Tensor(DType::float32, {std::ssize(columns)}),
          {list(indptr), list(columns)}};
}

SparseTensor rows_of(const Dims& rows, const Dims& value_dims) {
  return {StorageType::row_sparse, {3, 2}, Tensor(DType::float32, value_dims), {list(rows)}};
}

TEST(Sparse, ConversionStoresWhatHasABitSet) {
  const Tensor dense = floats({3, 2}, {0, 5, 0, 0, -0.0, 0});
  const SparseTensor rows = SparseTensor::from_dense(StorageType::row_sparse, dense);
  EXPECT_EQ(rows.indices(), (Dims{0, 2}));
  EXPECT_EQ(shown(rows.values()), "float32[2, 2] 0, 5, -0.0, 0");
  const SparseTensor csr = SparseTensor::from_dense(StorageType::csr, dense);
  EXPECT_EQ(csr.index_arrays().front().integers(), (Dims{0, 1, 1, 2}));
  EXPECT_EQ(csr.indices(), (Dims{1, 0}));
  EXPECT_EQ(shown(csr.to_dense()), shown(dense));
}

TEST(Sparse, NeverFilledAndZeroRowArraysAreValid) {
  for (const StorageType type : {StorageType::row_sparse, StorageType::csr}) {
    for (const Dims& dims : {Dims{2, 3}, Dims{0, 3}, Dims{2, 0}}) {
      const Tensor zeros(DType::int8, dims);
      EXPECT_TRUE(
          same_contents(SparseTensor::never_filled(type, DType::int8, dims).to_dense(), zeros));
      EXPECT_TRUE(same_contents(SparseTensor::from_dense(type, zeros).to_dense(), zeros));
    }
  }
  EXPECT_FALSE(same_contents(csr_of({}, {}), csr_of({0, 0, 0}, {})));
}

TEST(Sparse, EachRuleOfTheIndicesIsChecked) {
  EXPECT_REFUSED(rows_of({1, 1}, {2, 2}), "indices[1] is 1 after 1");
  EXPECT_REFUSED(rows_of({-1}, {1, 2}), "indices[0] is -1");
  EXPECT_REFUSED(rows_of({0}, {1, 3}), "is [1, 3], and should be [1, 2]");
  EXPECT_REFUSED(csr_of({}, {0}), "indptr has length 0");
  EXPECT_REFUSED(csr_of({1, 1, 1}, {0}), "indptr[0] is 1");
  EXPECT_REFUSED(csr_of({0, 2, 1}, {0, 1}), "indptr[2] is 1, outside 2 to 2");
  EXPECT_REFUSED(csr_of({0, 1, 1}, {0, 1}), "indptr ends at 1, for 2 stored values");
  EXPECT_REFUSED(csr_of({0, 2, 2}, {2, 1}), "the columns must ascend");
  EXPECT_REFUSED(csr_of({0, 0, 1}, {3}), "the shape has 3 columns");
  EXPECT_REFUSED(SparseTensor::from_dense(StorageType::csr, list({1})), "cannot have shape [1]");
  EXPECT_REFUSED(SparseTensor::from_dense(StorageType::row_sparse, floats({}, {1})),
                 "cannot have shape []");
}

}  // namespace
}  // namespace tensorvet
