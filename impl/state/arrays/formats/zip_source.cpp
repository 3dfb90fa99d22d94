#include "state/arrays/formats/zip_source.hpp"

#include "base/error.hpp"

namespace tensorvet {

zip_source_t* ZipSource::create() {
  const auto callback = [](void* self, void* data, uint64_t length,
                           zip_source_cmd_t command) -> int64_t {
    auto& source = *static_cast<ZipSource*>(self);
    if (command == ZIP_SOURCE_ERROR) return zip_error_to_data(&source.error_, data, length);
    try {
      return source.serve(command, data, length);
    } catch (...) {
      if (!source.thrown_) source.thrown_ = std::current_exception();
      zip_error_set(&source.error_, ZIP_ER_INTERNAL, 0);
      return -1;
    }
  };
  zip_source_t* source = zip_source_function_create(callback, this, &error_);
  if (source == nullptr) fail("libzip: {}", zip_error_strerror(&error_));
  return source;
}

int64_t ZipSource::report_size(void* data, uint64_t size) {
  auto* stat = static_cast<zip_stat_t*>(data);
  stat->size = size;
  stat->valid |= ZIP_STAT_SIZE;
  return sizeof *stat;
}

int64_t ZipSource::seek(void* data, uint64_t length, uint64_t& position, uint64_t size) {
  const int64_t target = zip_source_seek_compute_offset(position, size, data, length, &error_);
  if (target < 0) return -1;
  position = target;
  return 0;
}

ZipArchive open_zip(ZipSource& source, int flags, std::string_view place) {
  zip_source_t* handle = source.create();
  zip_error_t error;
  zip_error_init(&error);
  ZipArchive archive(zip_open_from_source(handle, flags, &error), zip_discard);
  if (archive) return archive;
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  zip_source_free(handle);
  source.rethrow();
  fail("{}: {}", place, cause);
}

}  // namespace tensorvet
