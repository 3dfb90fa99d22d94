#include "base/files.hpp"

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

}  // namespace

std::string system_error_text() { return std::generic_category().message(errno); }

FileReader::FileReader(const Path& path)
    : ByteReader(size_of_file(path)), file_(std::fopen(path.c_str(), "rbe"), std::fclose) {
  if (!file_) fail("cannot read {}: {}", path.string(), system_error_text());
}

void FileReader::fetch(std::span<uint8_t> destination) {
  if (destination.empty()) return;
  if (std::fread(destination.data(), destination.size(), 1, file_.get()) == 1) return;
  fail("cannot read byte {} onward: {}", offset(),
       std::feof(file_.get()) != 0 ? "the file has shrunk" : system_error_text());
}

std::string read_file(const Path& path, uint64_t max_bytes) {
  FileReader reader(path);
  if (reader.remaining() > max_bytes) {
    fail("{} has {}; the limit is {}", path.string(), counted(reader.remaining(), "byte"),
         with_commas(max_bytes));
  }
  std::string text(reader.remaining(), '\0');
  at_place(path.string(), [&] {
    reader.read_into({reinterpret_cast<uint8_t*>(text.data()), text.size()}, "the contents");
  });
  return text;
}

void make_folder(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) fail("cannot make the folder {}: {}", path.string(), error.message());
}

void write_file(const Path& path, std::string_view contents) {
  if (path.has_parent_path()) make_folder(path.parent_path());
  const std::string aside = formatted("{}.{}.part", path.string(), getpid());
  std::FILE* file = std::fopen(aside.c_str(), "wbe");
  if (file == nullptr) fail("cannot write {}: {}", path.string(), system_error_text());
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  const bool closed = std::fclose(file) == 0;
  if (written && closed && std::rename(aside.c_str(), path.c_str()) == 0) return;
  const std::string cause = system_error_text();
  std::remove(aside.c_str());
  fail("cannot write {}: {}", path.string(), cause);
}

}  // namespace tensorvet
