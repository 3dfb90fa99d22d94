#include <algorithm>
#include <deque>

#include "base/error.hpp"
#include "state/arrays/formats/zip_archive.hpp"
#include "state/arrays/formats/zip_source.hpp"

namespace tensorvet {
namespace {

constexpr uint16_t kFirstDosDate = (1 << 5) | 1;
constexpr uint32_t kDeflateLevel = 6;  // zlib's default, and NumPy's. libzip's is the slow 9.

class ArchiveOutput final : public ZipSource {
 public:
  ArchiveOutput(ByteSink& out, const std::vector<ZipMember>& members)
      : out_(out), members_(members) {}

  void end_member() { member_ends_.push_back(size_); }

 private:
  int64_t serve(zip_source_cmd_t command, void* data, uint64_t length) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: return report_size(data, 0);
      case ZIP_SOURCE_SEEK_WRITE: return seek(data, length, position_, size_);
      case ZIP_SOURCE_TELL_WRITE: return static_cast<int64_t>(position_);
      case ZIP_SOURCE_WRITE:
        out_.put_at(position_, {static_cast<const uint8_t*>(data), length}, field());
        position_ += length;
        size_ = std::max(size_, position_);
        return static_cast<int64_t>(length);
      default: return 0;
    }
  }

  std::string field() const {
    const size_t member = std::ranges::upper_bound(member_ends_, position_) - member_ends_.begin();
    return member < members_.size() ? formatted("member '{}'", members_[member].name)
                                    : "the zip directory";
  }

  ByteSink& out_;
  const std::vector<ZipMember>& members_;
  std::vector<uint64_t> member_ends_;
  uint64_t position_ = 0;
  uint64_t size_ = 0;
};

class MemberInput final : public ZipSource {
 public:
  MemberInput(const ZipMember& member, ArchiveOutput& output)
      : unread_(member.pieces), output_(output) {
    for (const ByteView piece : unread_) size_ += piece.size();
  }

 private:
  int64_t serve(zip_source_cmd_t command, void* data, uint64_t length) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT: return report_size(data, size_);
      case ZIP_SOURCE_CLOSE: output_.end_member(); return 0;
      case ZIP_SOURCE_READ:
        for (ByteView& piece : unread_) {
          if (piece.empty()) continue;
          length = std::min(length, piece.size());
          std::ranges::copy(piece.first(length), static_cast<uint8_t*>(data));
          piece = piece.subspan(length);
          return static_cast<int64_t>(length);
        }
        return 0;
      default: return 0;
    }
  }

  std::vector<ByteView> unread_;
  ArchiveOutput& output_;
  uint64_t size_ = 0;
};

void add_member(zip_t* archive, const std::string& name, MemberInput& input, bool deflate) {
  if (name.find('\0') != std::string::npos || name.size() > UINT16_MAX) {
    fail("a name in a zip archive has no NUL and at most 65,535 bytes, unlike '{}'",
         name.substr(0, 100));
  }
  zip_source_t* source = input.create();
  const int64_t index = zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) zip_source_free(source);
  if (index < 0 || zip_file_set_dostime(archive, index, 0, kFirstDosDate, 0) != 0 ||
      zip_set_file_compression(archive, index, deflate ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                               kDeflateLevel) != 0) {
    fail("member '{}': {}", name, zip_strerror(archive));
  }
}

}  // namespace

void write_zip(ByteSink& out, const std::vector<ZipMember>& members, bool deflate) {
  if (members.empty()) {
    // libzip would delete the file instead.
    Bytes end_record(kZipEndSignature.begin(), kZipEndSignature.end());
    end_record.resize(kZipEndBytes);
    return out.put(end_record, "the zip directory");
  }
  ArchiveOutput output(out, members);
  std::deque<MemberInput> inputs;
  ZipArchive archive = open_zip(output, ZIP_CREATE | ZIP_TRUNCATE, "the zip archive");
  for (const ZipMember& member : members) {
    add_member(archive.get(), member.name, inputs.emplace_back(member, output), deflate);
  }
  if (zip_close(archive.get()) != 0) {
    output.rethrow();
    fail("the zip archive: {}", zip_strerror(archive.get()));
  }
  std::ignore = archive.release();  // Closing freed it.
  output.rethrow();
}

}  // namespace tensorvet
