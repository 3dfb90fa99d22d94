#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "tensor/tensor.hpp"

namespace tensorvet {

// The contents of MXNet's array file (.params, .nd).
struct ArrayList {
  std::vector<std::optional<Tensor>> arrays;  // Empty for MXNet's "none", which has no storage.
  std::vector<std::string> names;             // One for each array, or none at all.
};

inline constexpr uint64_t kMaxArraysInFile = 4'000'000;

// MXNet reads V2 only in legacy mode and V3 only in NumPy mode. The default is V2, which every
// release since 0.12 reads, unless a scalar needs V3.
enum class MxnetVersion : uint8_t { automatic = 0, v2 = 2, v3 = 3 };

// Neither function takes a shape mode: a record means what its writer meant, so a stored 0 is a
// real 0 to every reader. docs/formats.md lists where that differs from MXNet.
ArrayList read_mxnet_arrays(ByteReader& in);
Bytes write_mxnet_arrays(const ArrayList& list, MxnetVersion version = MxnetVersion::automatic);

}  // namespace tensorvet
