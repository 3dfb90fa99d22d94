#pragma once

#include "state/arrays/formats/mxnet_record.hpp"

// MXNet's array file (.params, .nd): a list of records, and then their names.

namespace tensorvet {

inline constexpr uint64_t kMxnetListMagic = 0x112;

Labels scan_mxnet_arrays(ByteReader& in, const ArrayVisitor& visit);

void write_mxnet_arrays(ByteSink& out, const ArrayList& list,
                        MxnetVersion version = MxnetVersion::automatic);

}  // namespace tensorvet
