#pragma once

#include <string>

#include "base/bytes.hpp"
#include "state/datasets/tree_cursor.hpp"

// A cursor as Caffe2 saves it: one BlobProto, whose tensor is left out if the offsets are empty.

namespace tensorvet {

struct CursorBlob {
  std::string name;
  TreeCursor cursor;
};

// Throws if a field's name is empty or holds white space, which the blob cannot keep.
void write_cursor_blob(ByteSink& out, std::string_view name, const TreeCursor& cursor);

CursorBlob read_cursor_blob(ByteView bytes);

}  // namespace tensorvet
