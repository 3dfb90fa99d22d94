#pragma once

#include "runner/device.hpp"
#include "runner/outcome.hpp"

namespace tensorvet {

// On the host, filled with poison and with more of it on both sides.
Tensor poisoned_output(DType dtype, const Dims& dims);

// The storages of one call or a sequence, on the host as they were and on the device as they are
// now.
class Transfers {
 public:
  explicit Transfers(Device& device) : device_(device) {}

  // Aliases stay aliases. `place` completes "wrote ...".
  Tensor upload(const Tensor& host, std::string_view place);

  // Puts new values into the memory that `holder` has on the device. Both are plain.
  Tensor upload_over(const Tensor& holder, const Tensor& host);

  // Throws if any byte has changed that is not an element of an output. Another call may follow,
  // which must leave these outputs as they are.
  std::vector<Value> download(std::span<const Tensor> outputs);

 private:
  struct Copy {
    std::shared_ptr<Storage> host;  // That it was uploaded from.
    std::shared_ptr<Storage> before;
    std::shared_ptr<Storage> on_device;
    std::string_view place;
  };

  Device& device_;
  std::vector<Copy> copies_;
};

}  // namespace tensorvet
