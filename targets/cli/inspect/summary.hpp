#pragma once

#include <deque>

#include "base/files.hpp"
#include "state/arrays/formats/stored_array.hpp"

namespace tensorvet::cli {

// All that is kept of an array. Its elements are streamed.
struct ArraySummary {
  StorageType storage;
  std::string dtype;
  Dims dims;
  int64_t stored_elements;
  std::optional<double> sum;  // Unless the reference lacks its dtype.
};

struct FileSummary {
  std::string format;
  std::deque<std::optional<ArraySummary>> arrays;
  Strings names;
  Metadata metadata;
};

// Enough to tell what it is.
std::string start_of(const Path& file);

FileSummary summarize(const Path& file);

// Of a sharded checkpoint's index or folder. Empty if the path is neither.
std::optional<FileSummary> summarize_shards(const Path& path);

}  // namespace tensorvet::cli
