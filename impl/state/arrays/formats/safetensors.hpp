#pragma once

#include "state/arrays/formats/stored_array.hpp"

// safetensors: a u64 length, a JSON header that gives each tensor a range of bytes, and the bytes.

namespace tensorvet {

// The limit of the format's own library.
inline constexpr uint64_t kMaxSafetensorsHeaderBytes = 100'000'000;

// In the order of the header.
Labels scan_safetensors(ByteReader& in, const ArrayVisitor& visit);

// The header keeps the list's order. The data has the widest dtypes first, so that all are aligned.
void write_safetensors(ByteSink& out, const ArrayList& list);

}  // namespace tensorvet
