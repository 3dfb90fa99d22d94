#include <algorithm>

#include "gpu/bindings/bindings.hpp"
#include "ops/core/axes.hpp"

namespace tensorvet::cuda {
namespace {

// How indices name the elements of the data: one for each position of `dims`.
struct Naming {
  Dims dims;
  Dims data_strides;   // Along `dims`.
  Dims index_strides;  // Likewise.
  int64_t first_axis;  // Of the data's indexed axes, which follow one another.
  int64_t depth = 1;
  int64_t depth_stride = 0;  // From one of a position's indices to the next.
};

Dims spliced(std::initializer_list<std::span<const int64_t>> parts) {
  Dims whole;
  for (const auto part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

Naming naming_along_axis(const Tensor& data, const Tensor& indices, const OperatorCall& call) {
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), data.rank());
  const std::span dims(data.dims());
  const std::span strides(data.strides());
  return {spliced({dims.first(axis), indices.dims(), dims.subspan(axis + 1)}),
          spliced({strides.first(axis), Dims(indices.rank(), 0), strides.subspan(axis + 1)}),
          spliced({Dims(axis, 0), indices.strides(), Dims(data.rank() - axis - 1, 0)}), axis};
}

Naming naming_of_elements(const Tensor& data, const Tensor& indices, const OperatorCall& call) {
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), data.rank());
  Dims strides = data.strides();
  strides[axis] = 0;
  return {indices.dims(), strides, indices.strides(), axis};
}

Naming naming_of_slices(const Tensor& data, const Tensor& indices, const OperatorCall& call) {
  const int64_t batch =
      call.attributes.has("batch_dims") ? call.attributes.integer("batch_dims") : 0;
  const int64_t depth = indices.dims().back();
  const int64_t listing = indices.rank() - 1;
  const std::span strides(data.strides());
  return {
      spliced({std::span(indices.dims()).first(listing),
               std::span(data.dims()).subspan(batch + depth)}),
      spliced({strides.first(batch), Dims(listing - batch, 0), strides.subspan(batch + depth)}),
      spliced({std::span(indices.strides()).first(listing), Dims(data.rank() - batch - depth, 0)}),
      batch,
      depth,
      indices.strides().back()};
}

using Namer = Naming (*)(const Tensor& data, const Tensor& indices, const OperatorCall&);

// Gives `launcher` the data as the call's indices name it, and throws if one was out of range.
template <class Launcher>
void launch_indexed(const Queue& queue, const OperatorCall& call, Namer namer, const Tensor& data,
                    Launcher launcher) {
  const Tensor& indices = call.input(1);
  const Naming naming = namer(data, indices, call);
  if (element_count(naming.dims) == 0) return;
  if (data.size() == 0) fail("an index is out of range");
  require_kernel_rank(naming.depth);
  const Tensor flag = queue.upload(Tensor(DType::int32, {}));
  Indexed indexed{
      .data = view_of(restrided(data, naming.dims, naming.data_strides)),
      .indices = view_of(restrided(indices, spliced({naming.dims, Dims{naming.depth}}),
                                   spliced({naming.index_strides, Dims{naming.depth_stride}}))),
      .depth = static_cast<int>(naming.depth),
      .out_of_range = reinterpret_cast<int*>(flag.data())};
  std::copy_n(data.dims().begin() + naming.first_axis, naming.depth, indexed.extents);
  std::copy_n(data.strides().begin() + naming.first_axis, naming.depth, indexed.strides);
  check(launcher(indexed));
  if (queue.integers(flag).front() != 0) fail("an index is out of range");
}

template <Namer kNamer>
void run_gather(const Queue& queue, const OperatorCall& call) {
  launch_indexed(queue, call, kNamer, call.input(0), [&](const Indexed& from) {
    return launch_gather(queue.untyped(), from, view_of(call.output()));
  });
}

Fold fold_named(std::string_view reduction, DType dtype) {
  if (reduction == "add") return dtype == DType::boolean ? Fold::max : Fold::sum;
  return reduction == "mul" ? Fold::product : reduction == "max" ? Fold::max : Fold::min;
}

// Updates are folded in the working dtype, so that a narrow float is rounded once.
template <Namer kNamer>
void run_scatter(const Queue& queue, const OperatorCall& call) {
  const Tensor& out = call.output();
  const View updates = view_of(call.input(2));
  const auto& reduction = call.attributes.get<std::string>("reduction");
  const DType working = reduction == "none" ? out.dtype() : working_dtype({out.dtype()});
  const Tensor target = working == out.dtype() ? out : queue.scratch(working, out.dims());
  queue.copy(call.input(0), target);
  launch_indexed(queue, call, kNamer, target, [&](const Indexed& to) {
    return reduction == "none"
               ? launch_scatter(queue.untyped(), updates, to)
               : launch_scatter_fold(queue.in(working), fold_named(reduction, out.dtype()), updates,
                                     to);
  });
  if (working != out.dtype()) queue.copy(target, out);
}

void run_non_zero(const Queue& queue, const OperatorCall& call) {
  const Tensor& x = call.input(0);
  if (call.output().size() == 0) return;
  const Tensor is_set = queue.scratch(DType::boolean, {x.size()});
  const Tensor ranks = queue.scratch(DType::int64, {x.size()});
  queue.copy(x, is_set);
  check(launch_scan(queue.untyped(), view_of(is_set), view_of(ranks), rows_of(ranks), false));
  int64_t inner = x.size();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    inner /= x.dims()[axis];
    check(launch_coordinates(queue.untyped(), view_of(ranks),
                             view_of(narrowed_to(call.output(), 0, axis, 1)), inner,
                             x.dims()[axis]));
  }
}

}  // namespace

std::vector<Binding> indexing_bindings() {
  return {
      {"Gather", run_gather<naming_along_axis>, kCommonDTypes},
      {"GatherElements", run_gather<naming_of_elements>, kCommonDTypes},
      {"GatherND", run_gather<naming_of_slices>, kCommonDTypes},
      {"ScatterElements", run_scatter<naming_of_elements>},
      {"ScatterND", run_scatter<naming_of_slices>},
      {"NonZero", run_non_zero, kCommonDTypes},
  };
}

}  // namespace tensorvet::cuda
