#include "tensor/mapped_storage.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/files.hpp"

namespace tensorvet {
namespace {

struct Unmapper {
  void operator()(Storage* storage) const {
    munmap(storage->data(), storage->size());
    delete storage;
  }

  FilePlace place;
};

}  // namespace

std::shared_ptr<Storage> map_storage(const FilePlace& place) {
  const std::string path(text_of(place.path));
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  void* data =
      mmap(nullptr, place.size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file.get(), place.offset);
  if (data == MAP_FAILED) fail("cannot map {}: {}", path, system_error_text());
  return {new Storage(data, place.size, [](void*) {}), Unmapper{place}};
}

const FilePlace* place_of(const std::shared_ptr<Storage>& storage) {
  const Unmapper* unmapper = std::get_deleter<Unmapper>(storage);
  return unmapper == nullptr ? nullptr : &unmapper->place;
}

void release_pages(const std::shared_ptr<Storage>& storage) {
  if (place_of(storage) != nullptr) madvise(storage->data(), storage->size(), MADV_DONTNEED);
}

}  // namespace tensorvet
