#pragma once

#include "state/arrays/formats/stored_array.hpp"

// NumPy's file of one array: a magic, a version, a Python dict literal, and the elements.

namespace tensorvet {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyOptions {
  int version = 1;  // 1 to 3. For these dtypes they differ only in the width of one length.
  bool big_endian = false;
  bool fortran_order = false;
};

Labels scan_npy(ByteReader& in, const ArrayVisitor& visit);

// With the same padding as NumPy's own writer.
void write_npy(ByteSink& out, const Tensor& tensor, const NpyOptions& options = {});

// The two halves of that file. The second is the tensor's own storage where that will do.
Bytes npy_header(const Tensor& tensor, const NpyOptions& options);
std::shared_ptr<Storage> npy_elements(const Tensor& tensor, const NpyOptions& options);

}  // namespace tensorvet
