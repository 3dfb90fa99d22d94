#pragma once

#include "gpu/kernels/numbers.cuh"

// Reading and writing a view: one element, or a pack of neighbours in one vector access.

namespace tensorvet::cuda {

// Not inlined: a 64-bit division is a hundred instructions, and most views need none.
__device__ __noinline__ inline int64_t strided_offset(const View& view, int64_t i) {
  int64_t offset = 0;
  for (int axis = 0; axis < view.rank - 1; ++axis) {
    const int64_t outer = i / view.extents[axis];
    offset += (i - outer * view.extents[axis]) * view.strides[axis];
    i = outer;
  }
  return offset + i * view.strides[view.rank - 1];
}

__device__ inline char* address_of(const View& view, int64_t i) {
  return view.base + (view.rank == 1 ? i * view.strides[0] : strided_offset(view, i)) * view.width;
}

// Calls `visit` with a zero of the unsigned type of that width.
template <class Visit>
__device__ auto with_word(int width, Visit visit) {
  switch (width) {
    case 4: return visit(uint32_t{});
    case 2: return visit(uint16_t{});
    case 8: return visit(uint64_t{});
    default: return visit(uint8_t{});
  }
}

__device__ inline Bits read(const char* address, int width) {
  return with_word(
      width, [=](auto word) -> Bits { return *reinterpret_cast<const decltype(word)*>(address); });
}

__device__ inline void write(char* address, int width, Bits bits) {
  with_word(width, [=](auto word) { *reinterpret_cast<decltype(word)*>(address) = bits; });
}

__device__ inline Bits load_bits(const View& view, int64_t i) {
  return read(address_of(view, i), view.width);
}
__device__ inline void store_bits(const View& view, int64_t i, Bits bits) {
  write(address_of(view, i), view.width, bits);
}

template <class T>
__device__ T load(const View& view, int64_t i) {
  return decode<T>(view, load_bits(view, i));
}

template <class T>
__device__ void store(const View& view, int64_t i, T value) {
  store_bits(view, i, encode(view, value));
}

constexpr int kPackSize = 4;
constexpr int kWidestAccess = 16;

template <class T>
struct alignas(kPackSize * sizeof(T) < kWidestAccess ? kPackSize * sizeof(T) : kWidestAccess) Pack {
  T at[kPackSize];
};

// The elements of a pack. Only the last of a range has fewer than kPackSize.
struct Span {
  int64_t first;
  int size;
};

__device__ inline Span span_from(int64_t first, int64_t end) {
  return {first, static_cast<int>(min(end - first, int64_t{kPackSize}))};
}

// Null unless the span is whole, dense and aligned.
__device__ inline char* vector_address(const View& view, Span span) {
  if (span.size < kPackSize || view.strides[0] != 1) return nullptr;
  if (view.rank > 1 && span.first % view.extents[0] + kPackSize > view.extents[0]) return nullptr;
  char* address = address_of(view, span.first);
  const uintptr_t alignment = min(kPackSize * view.width, kWidestAccess);
  return (reinterpret_cast<uintptr_t>(address) & (alignment - 1)) == 0 ? address : nullptr;
}

// Through a reference, because that is where cuda-host checks the alignment of a struct.
template <class T>
__device__ Pack<T>& pack_at(char* address) {
  return *reinterpret_cast<Pack<T>*>(address);
}

template <class T, class Make>
__device__ Pack<T> pack_of(Make make) {
  Pack<T> pack;
#pragma unroll
  for (int k = 0; k < kPackSize; ++k) pack.at[k] = make(k);
  return pack;
}

// What lies past the span's end is zero.
__device__ inline Pack<Bits> load_bits(const View& view, Span span) {
  char* address = vector_address(view, span);
  if (address == nullptr) {
    return pack_of<Bits>(
        [&](int k) { return k < span.size ? load_bits(view, span.first + k) : 0; });
  }
  return with_word(view.width, [=](auto word) {
    const auto words = pack_at<decltype(word)>(address);
    return pack_of<Bits>([&](int k) { return words.at[k]; });
  });
}

__device__ inline void store_bits(const View& view, Span span, const Pack<Bits>& pack) {
  char* address = vector_address(view, span);
  if (address == nullptr) {
#pragma unroll
    for (int k = 0; k < kPackSize; ++k) {
      if (k < span.size) store_bits(view, span.first + k, pack.at[k]);
    }
    return;
  }
  with_word(view.width, [&](auto word) {
    using Word = decltype(word);
    pack_at<Word>(address) = pack_of<Word>([&](int k) { return pack.at[k]; });
  });
}

template <class T>
__device__ Pack<T> load(const View& view, Span span) {
  const Pack<Bits> bits = load_bits(view, span);
  return pack_of<T>([&](int k) { return decode<T>(view, bits.at[k]); });
}

template <class T>
__device__ void store(const View& view, Span span, const Pack<T>& pack) {
  store_bits(view, span, pack_of<Bits>([&](int k) { return encode(view, pack.at[k]); }));
}

}  // namespace tensorvet::cuda
