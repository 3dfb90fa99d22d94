#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tensorvet::gpu {

// What lies in the 128 opaque bytes of a CUtensorMap. Its first axis is the contiguous one.
struct TensorMap {
  static constexpr uint32_t kMostAxes = 5;
  static constexpr uint32_t kSeal = 0x70616d74;

  struct Type {
    std::string_view name;  // As in PTX.
    uint32_t bytes;
  };

  // In the order of CUtensorMapDataType.
  static constexpr auto kTypes = std::to_array<Type>({{"u8", 1},
                                                      {"u16", 2},
                                                      {"u32", 4},
                                                      {"s32", 4},
                                                      {"u64", 8},
                                                      {"s64", 8},
                                                      {"f16", 2},
                                                      {"f32", 4},
                                                      {"f64", 8},
                                                      {"bf16", 2},
                                                      {"f32", 4},
                                                      {"tf32", 4},
                                                      {"tf32", 4}});

  uint64_t address = 0;
  uint64_t unused = 0;  // CUTLASS clears a bit here, to mend what some drivers write.
  std::array<uint64_t, kMostAxes> extents{};
  std::array<uint64_t, kMostAxes> strides{};  // In bytes. The first follows from the type.
  std::array<uint16_t, kMostAxes> box{};
  std::array<uint8_t, kMostAxes> steps{};
  uint8_t last_axis = 0;
  uint8_t type = 0;
  uint8_t swizzle_bytes = 0;
  uint8_t fills_with_nan = 0;
  uint32_t seal = kSeal;
  uint64_t padding = 0;

  int rank() const { return last_axis + 1; }
};
static_assert(sizeof(TensorMap) == 128);

// Where a row of 16 bytes lies in shared memory. Each line of 128 bytes has its rows in another
// order, within spans of so many bytes. A pattern begins at line `first_line` of 1,024 bytes.
constexpr uint64_t swizzled(uint64_t address, uint32_t span, uint32_t first_line = 0) {
  return span == 0 ? address : address ^ ((address >> 7) - first_line) % (span / 16) << 4;
}

}  // namespace tensorvet::gpu
