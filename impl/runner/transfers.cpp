#include "runner/transfers.hpp"

#include <algorithm>
#include <cstring>

#include "tensor/strides.hpp"

namespace tensorvet {

Tensor poisoned_output(DType dtype, const Dims& dims) {
  // A multiple of every alignment that a kernel may assume.
  constexpr int64_t kGuardBytes = 256;
  auto storage = std::make_shared<Storage>(size_in_bytes(dtype, dims) + 2 * kGuardBytes);
  std::memset(storage->data(), kPoisonByte, storage->size());
  return {dtype, dims, row_major_strides(dims), kGuardBytes / size_of(dtype), storage};
}

Tensor Transfers::upload(const Tensor& host, std::string_view place) {
  auto found = std::ranges::find(copies_, host.storage(), &Copy::host);
  if (found == copies_.end()) {
    found = copies_.insert(
        found, {host.storage(), host.storage(), device_.to_device(*host.storage()), place});
  }
  return host.over(found->on_device);
}

Tensor Transfers::upload_over(const Tensor& holder, const Tensor& host) {
  Copy& copy = *std::ranges::find(copies_, holder.storage(), &Copy::host);
  std::tie(copy.before, copy.place) = std::pair(host.storage(), "to an input");
  device_.upload(host.storage()->bytes(), *copy.on_device);
  return host.over(copy.on_device);
}

std::vector<Value> Transfers::download(std::span<const Tensor> outputs) {
  std::vector<Value> results(outputs.size());
  for (Copy& copy : copies_) {
    auto after = std::make_shared<Storage>(copy.before->size());
    device_.download(*copy.on_device, after->bytes());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].storage() != copy.on_device) continue;
      const Tensor view = outputs[i].over(after);
      results[i] = view.copy();
      view.assign(view.over(copy.before));
    }
    if (text_of(after->bytes()) != text_of(copy.before->bytes())) {
      throw DeviceError(DeviceError::Cause::memory, formatted("wrote {}", copy.place));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].storage() != copy.on_device) continue;
      outputs[i].over(after).assign(std::get<Tensor>(results[i]));
      std::tie(copy.before, copy.place) = std::pair(after, "over an earlier result");
    }
  }
  return results;
}

}  // namespace tensorvet
