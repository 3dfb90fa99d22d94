#include "properties/state/draw_sparse.hpp"

#include <array>

#include "ops/draw/values.hpp"
#include "properties/operators/draw_layout.hpp"
#include "properties/state/round_trip.hpp"
#include "tensor/rows.hpp"

namespace tensorvet {
namespace {

// Some of the positions in [0, count), ascending. The simplest choices take them all.
Dims draw_stored_positions(Choices& choices, int64_t count) {
  const uint64_t most_left_out = choices.pick("density", std::array{0, 1, 7});
  const std::vector<uint64_t> left_out = choices.many("left out", count, most_left_out);
  Dims positions;
  for (int64_t i = 0; i < count; ++i) {
    if (left_out[i] == 0) positions.push_back(i);
  }
  return positions;
}

}  // namespace

void draw_sparse(Choices& choices, Case& the_case, const std::string& name, StorageType type,
                 DType dtype, const Dims& dims) {
  const bool is_csr = type == StorageType::csr;
  const bool stores_nothing = choices.chance("stores nothing", 20);
  Dims indices = stores_nothing
                     ? Dims{}
                     : draw_stored_positions(choices, is_csr ? element_count(dims) : dims[0]);
  const DType index_type = choices.chance("narrow indices", 10) ? DType::int32 : DType::int64;

  Step step{"Sparse", {{"storage", std::string(name_of(type))}, {"shape", dims}}, {}, {name}};
  const auto add_part = [&](std::string_view part, const Tensor& tensor) {
    const Choices::Scope scope(choices, step.inputs.size());
    step.inputs.push_back(formatted("{}_{}", name, part));
    the_case.inputs.push_back({step.inputs.back(), choices.chance("view", 10)
                                                       ? draw_layout(choices, tensor, false)
                                                       : tensor});
  };
  const auto add_indices = [&](std::string_view part, const Dims& values) {
    add_part(part, Tensor::from_integers(index_type, {std::ssize(values)}, values));
  };

  const Dims stored = is_csr ? Dims{std::ssize(indices)} : with_rows(dims, std::ssize(indices));
  add_part("values",
           Tensor::from_bits(dtype, stored, draw_values(choices, dtype, element_count(stored))));
  if (is_csr) {
    Dims indptr(dims[0] + 1);
    for (int64_t& position : indices) {
      ++indptr[position / dims[1] + 1];
      position %= dims[1];
    }
    for (int64_t row = 0; row < dims[0]; ++row) indptr[row + 1] += indptr[row];
    add_indices("indptr", stores_nothing && choices.chance("never filled", 50) ? Dims{} : indptr);
  }
  add_indices("indices", indices);
  add_observed_step(the_case, std::move(step));
}

}  // namespace tensorvet
