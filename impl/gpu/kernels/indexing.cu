#include "gpu/kernels/grid.cuh"

namespace tensorvet::cuda {
namespace {

// Null if an index is out of range.
__device__ char* indexed_address(const Indexed& indexed, int64_t i) {
  int64_t offset = 0;
  for (int k = 0; k < indexed.depth; ++k) {
    const int64_t index = load<int64_t>(indexed.indices, i * indexed.depth + k);
    if (index < -indexed.extents[k] || index >= indexed.extents[k]) {
      *indexed.out_of_range = 1;
      return nullptr;
    }
    offset += (index < 0 ? index + indexed.extents[k] : index) * indexed.strides[k];
  }
  return address_of(indexed.data, i) + offset * indexed.data.width;
}

__global__ void gather(TENSORVET_ARGUMENT Indexed from, TENSORVET_ARGUMENT View out) {
  for_each_item(out.count, [&](int64_t i) {
    if (const char* address = indexed_address(from, i))
      store_bits(out, i, read(address, out.width));
  });
}

__global__ void scatter(TENSORVET_ARGUMENT View updates, TENSORVET_ARGUMENT Indexed to) {
  for_each_item(updates.count, [&](int64_t i) {
    if (char* address = indexed_address(to, i))
      write(address, updates.width, load_bits(updates, i));
  });
}

// The hardware's float atomicAdd flushes subnormals, so float goes the long way for every fold.
template <class T>
__device__ void fold_atomically(Fold fold, const View& data, char* address, T value) {
  if constexpr (std::is_same_v<T, double>) {
    if (fold == Fold::sum) return void(atomicAdd(reinterpret_cast<double*>(address), value));
  } else if constexpr (std::is_same_v<T, int64_t>) {
    if (fold == Fold::sum)
      return void(atomicAdd(reinterpret_cast<unsigned long long*>(address), value));
    if (fold == Fold::max) return void(atomicMax(reinterpret_cast<long long*>(address), value));
    if (fold == Fold::min) return void(atomicMin(reinterpret_cast<long long*>(address), value));
  }
  // Bits are compared, since a NaN would never equal what it was.
  using Word = std::conditional_t<sizeof(T) == sizeof(unsigned), unsigned, unsigned long long>;
  auto* word = reinterpret_cast<Word*>(address);
  Word seen = *word;
  while (true) {
    const Word assumed = seen;
    seen =
        atomicCAS(word, assumed,
                  static_cast<Word>(encode(data, folded(fold, decode<T>(data, assumed), value))));
    if (seen == assumed) return;
  }
}

template <class T>
__global__ void scatter_fold(Fold fold, TENSORVET_ARGUMENT View updates,
                             TENSORVET_ARGUMENT Indexed to) {
  for_each_item(updates.count, [&](int64_t i) {
    if (char* address = indexed_address(to, i))
      fold_atomically(fold, to.data, address, load<T>(updates, i));
  });
}

__global__ void coordinates_on_axis(TENSORVET_ARGUMENT View ranks, TENSORVET_ARGUMENT View out,
                                    int64_t inner, int64_t extent) {
  for_each_item(ranks.count, [&](int64_t i) {
    const int64_t before = i == 0 ? 0 : load<int64_t>(ranks, i - 1);
    if (load<int64_t>(ranks, i) > before) store(out, before, i / inner % extent);
  });
}

}  // namespace

cudaError_t launch_gather(Launch launch, const Indexed& from, const View& out) {
  return launch_items(launch, gather, out.count, from, out);
}

cudaError_t launch_scatter(Launch launch, const View& updates, const Indexed& to) {
  return launch_items(launch, scatter, updates.count, updates, to);
}

cudaError_t launch_scatter_fold(Launch launch, Fold fold, const View& updates, const Indexed& to) {
  return with_number(launch, [&](auto zero) {
    return launch_items(launch, scatter_fold<decltype(zero)>, updates.count, fold, updates, to);
  });
}

cudaError_t launch_coordinates(Launch launch, const View& ranks, const View& out, int64_t inner,
                               int64_t extent) {
  return launch_items(launch, coordinates_on_axis, ranks.count, ranks, out, inner, extent);
}

}  // namespace tensorvet::cuda
