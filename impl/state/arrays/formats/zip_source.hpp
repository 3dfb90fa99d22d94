#pragma once

#include <zip.h>

#include <exception>
#include <memory>

#include "base/bytes.hpp"

namespace tensorvet {

// One of libzip's callback sources. It must outlive the archive that uses it.
class ZipSource {
 public:
  ZipSource() { zip_error_init(&error_); }
  ZipSource(const ZipSource&) = delete;
  ZipSource& operator=(const ZipSource&) = delete;
  virtual ~ZipSource() { zip_error_fini(&error_); }

  zip_source_t* create();

  // An exception cannot pass through C, so it waits here until libzip has returned.
  void rethrow() const {
    if (thrown_) std::rethrow_exception(thrown_);
  }

 protected:
  // Answers ZIP_SOURCE_STAT.
  static int64_t report_size(void* data, uint64_t size);

  // Answers either kind of seek.
  int64_t seek(void* data, uint64_t length, uint64_t& position, uint64_t size);

 private:
  virtual int64_t serve(zip_source_cmd_t command, void* data, uint64_t length) = 0;

  zip_error_t error_{};
  std::exception_ptr thrown_;
};

using ZipArchive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

// `place` begins the message of an error.
ZipArchive open_zip(ZipSource& source, int flags, std::string_view place);

}  // namespace tensorvet
