#pragma once

#include "runner/device.hpp"

namespace tensorvet {

// Memory with poison on both sides, so that a plugin's write just past a tensor is seen.
class Guards {
 public:
  std::shared_ptr<Storage> allocate(Device& device, size_t size);

  // Of all that is still in use. Throws a DeviceError.
  void require_untouched(Device& device);

 private:
  struct Block;
  std::vector<std::weak_ptr<Block>> blocks_;
};

}  // namespace tensorvet
