#pragma once

#include "state/arrays/formats/npy.hpp"

// NumPy's file of several arrays: a zip archive with a member NAME.npy for each.

namespace tensorvet {

Labels scan_npz(ByteReader& in, const ArrayVisitor& visit);

void write_npz(ByteSink& out, const ArrayList& list, bool deflate = false,
               const NpyOptions& options = {});

}  // namespace tensorvet
