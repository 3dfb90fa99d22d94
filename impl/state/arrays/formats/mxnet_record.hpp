#pragma once

#include "state/arrays/formats/stored_array.hpp"

// One MXNet array: an item of the array file, and on its own the "raw bytes" form.
//
// Nothing here takes a shape mode: a record means what its writer meant, so a stored 0 is a real 0
// to every reader. docs/arrays.md lists where that differs from MXNet.

namespace tensorvet {

// MXNet reads V2 only in legacy mode and V3 only in NumPy mode. The default is V2, which every
// release since 0.12 reads, unless a scalar needs V3. A sparse record is always V2.
enum class MxnetVersion : uint8_t { automatic = 0, v2 = 2, v3 = 3 };

// The version for records that go into one file. Throws if an array has no record in it.
MxnetVersion version_for(std::span<const Array> arrays, MxnetVersion asked);

std::optional<StoredArray> scan_mxnet_record(ByteReader& in);

// `version` comes from version_for. `name` is for errors, as in "array 3".
void write_mxnet_record(ByteSink& out, const Array& array, MxnetVersion version,
                        std::string_view name);

}  // namespace tensorvet
