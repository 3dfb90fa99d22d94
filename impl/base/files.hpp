#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace tensorvet {

using Path = std::filesystem::path;

// Errors in opening name the path. Those in reading leave it to the caller, who knows the format.
class FileReader final : public ByteReader {
 public:
  explicit FileReader(const Path& path);

 private:
  void fetch(std::span<uint8_t> destination) override;

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  uint64_t position_ = 0;  // Of file_.
};

std::string read_file(const Path& path, uint64_t max_bytes);

// Writes aside and renames, so that the file is whole at every moment. Makes missing folders.
void write_file(const Path& path, const Writing& write);
void write_file(const Path& path, std::string_view contents);

void make_folder(const Path& path);

// A new one, which is removed with the last copy of the pointer.
std::shared_ptr<const Path> temporary_folder();

// The text of the current errno.
std::string system_error_text();

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace tensorvet
