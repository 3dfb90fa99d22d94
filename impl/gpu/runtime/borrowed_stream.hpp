#pragma once

#include "gpu/machine/launch.hpp"

namespace tensorvet::gpu::runtime {

// One of the machine's streams, borrowed. A clock has an entry for each id, so an id is used again
// once all of its work is known to be done.
class BorrowedStream : public Stream {
 public:
  explicit BorrowedStream(Clock after = {});
  BorrowedStream(const BorrowedStream&) = delete;
  BorrowedStream& operator=(const BorrowedStream&) = delete;
  ~BorrowedStream();
};

}  // namespace tensorvet::gpu::runtime
