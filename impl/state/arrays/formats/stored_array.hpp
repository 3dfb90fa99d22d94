#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "tensor/sparse.hpp"

// A format's reader only scans: it finds where each array's elements lie, and checks that they are
// there. Its caller then loads them, or streams them.

namespace tensorvet {

inline constexpr uint64_t kMaxArraysInFile = 4'000'000;

using Metadata = std::map<std::string, std::string>;

// Of an array whose dtype the reference lacks. The array itself is then its bytes, as uint8.
struct OpaqueType {
  std::string dtype;  // As the file spells it.
  Dims dims;

  bool operator==(const OpaqueType&) const = default;
};

// What a file says beside its arrays.
struct Labels {
  Strings names;  // One for each array, or none at all.
  Metadata metadata;
  std::map<size_t, OpaqueType> opaque;  // By position.

  bool operator==(const Labels&) const = default;
};

struct ArrayList {
  std::vector<Array> arrays;
  Labels labels;
};

// A dense tensor's elements, with no gaps, in a reader.
struct StoredTensor {
  DType dtype;
  Dims dims;
  uint64_t offset = 0;
  bool big_endian = false;
  bool column_major = false;

  // "the data of float32[2, 3]"
  std::string field(std::string_view part = "data") const;

  // Places it at the reader's offset, and moves the reader past it.
  void claim(ByteReader& in, std::string_view part = "data");
};

struct StoredArray {
  StorageType storage;
  Dims dims;
  StoredTensor values;
  std::vector<StoredTensor> index_arrays;

  static StoredArray dense(const StoredTensor& values) {
    return {StorageType::dense, values.dims, values};
  }
};

// Takes each array in turn, with the reader that holds it. An empty one is a NoArray.
using ArrayVisitor = std::function<void(const std::optional<StoredArray>&, ByteReader&)>;

// These two leave the reader's offset as it was, and refuse a sparse array with invalid indices.
Array load_array(const std::optional<StoredArray>& stored, ByteReader& in);

// The float64 sum of the stored values, in the file's order. Its memory is constant.
double sum_of_values(const StoredArray& stored, ByteReader& in);

// Reverses the bytes of each element.
void swap_byte_order(std::span<uint8_t> elements, DType dtype);

// For writers. Throws if there are more arrays than a reader takes, or names but not one for each.
void require_writable(const ArrayList& list);

// For writers of formats that hold only dense arrays, under names that differ. An unnamed list
// gets NumPy's arr_0, arr_1 and so on.
Strings distinct_names_of_dense_arrays(const ArrayList& list, std::string_view format);

// One of the scan_ functions.
using ArrayScanner = Labels (*)(ByteReader&, const ArrayVisitor&);

ArrayList read_arrays(ByteReader& in, ArrayScanner scan);

}  // namespace tensorvet
