#include "tensor/mapped_storage.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>

#include "base/files.hpp"

namespace tensorvet {
namespace {

struct Unmapper {
  void operator()(Storage* storage) const {
    munmap(storage->data(), storage->size());
    delete storage;
  }

  FilePlace place;
  Descriptor file;  // Of one that has no other name.
};

}  // namespace

std::shared_ptr<Storage> map_storage(const FilePlace& place) {
  const std::string path(text_of(place.path));
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  void* data =
      mmap(nullptr, place.size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file.get(), place.offset);
  if (data == MAP_FAILED) fail("cannot map {}: {}", path, system_error_text());
  return {new Storage(data, place.size, [](void*) {}), Unmapper{place, Descriptor()}};
}

std::shared_ptr<Storage> shared_storage(int64_t size) {
  Descriptor file(memfd_create("tensorvet", MFD_CLOEXEC));
  void* data = ftruncate(file.get(), size) == 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                                       MAP_SHARED | MAP_POPULATE, file.get(), 0)
                                                : MAP_FAILED;
  if (data == MAP_FAILED)
    fail("cannot allocate {}: {}", counted(size, "byte"), system_error_text());
  const std::string path = formatted("/proc/{}/fd/{}", getpid(), file.get());
  return {new Storage(data, size, [](void*) {}),
          Unmapper{{Bytes(path.begin(), path.end()), 0, size}, std::move(file)}};
}

const FilePlace* place_of(const std::shared_ptr<Storage>& storage) {
  const Unmapper* unmapper = std::get_deleter<Unmapper>(storage);
  return unmapper == nullptr ? nullptr : &unmapper->place;
}

void release_pages(const std::shared_ptr<Storage>& storage) {
  if (place_of(storage) != nullptr) madvise(storage->data(), storage->size(), MADV_DONTNEED);
}

}  // namespace tensorvet
