#include "base/files.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.hpp"

namespace tensorvet {
namespace {

uint64_t size_of_file(const Path& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) fail("cannot read {}: not a regular file", path.string());
  if (error) fail("cannot read {}: {}", path.string(), error.message());
  return size;
}

// Unbuffered, so that a failure falls in the very field that it names.
class FileAside final : public ByteSink {
 public:
  explicit FileAside(const Path& target)
      : target_(target),
        path_(formatted("{}.{}.part", target.string(), syscall(SYS_gettid))),
        descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
    if (descriptor_ < 0) fail("{}", system_error_text());
  }

  ~FileAside() override {
    close(descriptor_);
    unlink(path_.c_str());
  }

  void put_at(uint64_t offset, ByteView bytes, std::string_view field) override {
    while (!bytes.empty()) {
      const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
      if (written < 0) fail("{} at byte {}: {}", field, offset, system_error_text());
      bytes = bytes.subspan(written);
      offset += written;
    }
  }

  // Without the sync, a power cut could leave the new name on a file with no contents.
  void replace_target() {
    if (fsync(descriptor_) != 0 || std::rename(path_.c_str(), target_.c_str()) != 0) {
      fail("{}", system_error_text());
    }
  }

 private:
  const Path& target_;
  std::string path_;
  int descriptor_;
};

}  // namespace

std::string system_error_text() { return std::generic_category().message(errno); }

FileReader::FileReader(const Path& path)
    : ByteReader(size_of_file(path)), file_(std::fopen(path.c_str(), "rbe"), std::fclose) {
  if (!file_) fail("cannot read {}: {}", path.string(), system_error_text());
}

void FileReader::fetch(std::span<uint8_t> destination) {
  const bool placed = position_ == offset() || fseeko(file_.get(), offset(), SEEK_SET) == 0;
  position_ = offset() + destination.size();
  if (placed && std::fread(destination.data(), destination.size(), 1, file_.get()) == 1) return;
  fail("cannot read byte {} onward: {}", offset(),
       std::feof(file_.get()) != 0 ? "the file has shrunk" : system_error_text());
}

std::string read_file(const Path& path, uint64_t max_bytes) {
  FileReader reader(path);
  if (reader.remaining() > max_bytes) {
    fail("{} has {}; the limit is {}", path.string(), counted(reader.remaining(), "byte"),
         with_commas(max_bytes));
  }
  return at_place(path.string(), [&] { return reader.read_text(reader.size(), "the contents"); });
}

std::shared_ptr<const Path> temporary_folder() {
  std::string name = std::filesystem::temp_directory_path() / "tensorvet-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail("cannot make {}: {}", name, system_error_text());
  return {new Path(name), [](const Path* folder) {
            std::error_code ignored;
            std::filesystem::remove_all(*folder, ignored);
            delete folder;
          }};
}

void make_folder(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) fail("cannot make the folder {}: {}", path.string(), error.message());
}

void write_file(const Path& path, const Writing& write) {
  if (path.has_parent_path()) make_folder(path.parent_path());
  at_place("cannot write " + path.string(), [&] {
    FileAside aside(path);
    write(aside);
    aside.replace_target();
  });
}

void write_file(const Path& path, std::string_view contents) {
  write_file(path, [&](ByteSink& out) { out.put(bytes_of(contents), "the contents"); });
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

}  // namespace tensorvet
