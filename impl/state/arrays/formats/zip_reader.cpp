#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "base/error.hpp"
#include "state/arrays/formats/zip_archive.hpp"
#include "state/arrays/formats/zip_source.hpp"

namespace tensorvet {
namespace {

// Deflate spends at least two bits on each run of 258 bytes.
constexpr uint64_t kBestDeflateRatio = 1032;

// libzip gives zlib its lengths as 32 bits.
constexpr uint64_t kMaxZipRead = uint64_t{1} << 30;

constexpr uint64_t kZip64EndBytes = 56;
constexpr uint64_t kZip64LocatorBytes = 20;
constexpr int kMaxEndSignatures = 16;

template <class Number>
uint64_t number_at(ByteReader& in, uint64_t offset) {
  in.seek(offset);
  return in.read<Number>("the zip directory's end record");
}

// Where the directory begins, if an end record at this offset closes this very file. One inside a
// member, which a cut can leave last, has other offsets.
std::optional<uint64_t> directory_ending_at(ByteReader& in, uint64_t end) {
  if (in.size() - end < kZipEndBytes ||
      end + kZipEndBytes + number_at<uint16_t>(in, end + 20) != in.size()) {
    return std::nullopt;
  }
  uint64_t start = number_at<uint32_t>(in, end + 16);
  if (start + number_at<uint32_t>(in, end + 12) == end) return start;
  if (end < kZip64EndBytes + kZip64LocatorBytes) return std::nullopt;
  const uint64_t end64 = end - kZip64LocatorBytes - kZip64EndBytes;
  start = number_at<uint64_t>(in, end64 + 48);
  if (start <= end64 && end64 - start == number_at<uint64_t>(in, end64 + 40)) return start;
  return std::nullopt;
}

// libzip would take any end record near the end of the file, and reads the whole directory once
// for each that it sees.
uint64_t find_directory(ByteReader& in) {
  const uint64_t tail_start = in.size() - std::min(in.size(), kZipEndBytes + UINT16_MAX);
  in.seek(tail_start);
  const std::string tail = in.read_text(in.remaining(), "the zip directory");
  std::vector<uint64_t> ends;
  for (size_t at = tail.find(kZipEndSignature); at != std::string::npos;
       at = tail.find(kZipEndSignature, at + 1)) {
    ends.push_back(tail_start + at);
  }
  for (const uint64_t end : ends) {
    const std::optional<uint64_t> start = directory_ending_at(in, end);
    if (start && ends.end() - std::ranges::lower_bound(ends, *start) <= kMaxEndSignatures)
      return *start;
  }
  fail("the zip directory, which should end at byte {}, is cut off or damaged", in.size());
}

class ArchiveInput final : public ZipSource {
 public:
  explicit ArchiveInput(ByteReader& in) : in_(in), hidden_until_(find_directory(in)) {}

  // Until this call the members read as zeros, so that libzip finds no end record in them.
  void show_members() { hidden_until_ = 0; }

 private:
  int64_t serve(zip_source_cmd_t command, void* data, uint64_t length) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT: return report_size(data, in_.size());
      case ZIP_SOURCE_SEEK: return seek(data, length, position_, in_.size());
      case ZIP_SOURCE_TELL: return static_cast<int64_t>(position_);
      case ZIP_SOURCE_READ:
        in_.seek(position_);
        length = std::min(length, in_.remaining());
        in_.read_into({static_cast<uint8_t*>(data), length}, "the archive");
        if (position_ < hidden_until_)
          std::memset(data, 0, std::min(length, hidden_until_ - position_));
        position_ += length;
        return static_cast<int64_t>(length);
      default: return 0;
    }
  }

  ByteReader& in_;
  uint64_t hidden_until_;
  uint64_t position_ = 0;
};

class MemberReader final : public ByteReader {
 public:
  MemberReader(zip_t* archive, const zip_stat_t& stat, const ZipSource& source)
      : ByteReader(stat.size),
        packed_size_(stat.comp_size),
        source_(source),
        file_(zip_fopen_index(archive, stat.index, 0), zip_fclose) {
    source_.rethrow();
    if (!file_) fail("its header at byte 0: {}", zip_strerror(archive));
  }

  uint64_t vouched_for() const override { return std::min(remaining(), packed_size_); }

  // libzip compares the checksum when it reaches the end.
  void finish() {
    discard_until(size());
    std::array<uint8_t, 1> extra{};
    if (read_some(extra) != 0) fail("the data goes on past its stated end at byte {}", size());
  }

 private:
  void fetch(std::span<uint8_t> destination) override {
    discard_until(offset());
    fill(destination);
  }

  void discard_until(uint64_t offset) {
    TV_ASSERT(position_ <= offset);
    std::array<uint8_t, 4096> scratch;
    while (position_ < offset) {
      fill(std::span(scratch).first(std::min<uint64_t>(scratch.size(), offset - position_)));
    }
  }

  void fill(std::span<uint8_t> destination) {
    while (!destination.empty()) {
      const size_t count = read_some(destination);
      if (count == 0) fail("the data ends at byte {}, before its stated {}", position_, size());
      destination = destination.subspan(count);
    }
  }

  size_t read_some(std::span<uint8_t> destination) {
    const int64_t count =
        zip_fread(file_.get(), destination.data(), std::min(destination.size(), kMaxZipRead));
    source_.rethrow();
    if (count < 0) fail("the data at byte {}: {}", position_, zip_file_strerror(file_.get()));
    position_ += count;
    return count;
  }

  uint64_t packed_size_;
  const ZipSource& source_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
  uint64_t position_ = 0;
};

zip_stat_t stat_of(zip_t* archive, uint64_t index) {
  zip_stat_t stat;
  // NumPy's names are ASCII or UTF-8, and need no conversion.
  if (zip_stat_index(archive, index, ZIP_FL_ENC_RAW, &stat) != 0) {
    fail("the zip directory's entry {}: {}", index, zip_strerror(archive));
  }
  return stat;
}

// Before anything is inflated. Members that overlap would multiply a small file's bytes.
void check_claims(zip_t* archive, uint64_t members, uint64_t file_size) {
  uint64_t packed_left = file_size;
  uint64_t inflated_left = kMaxInflatedBytes;
  for (uint64_t i = 0; i < members; ++i) {
    const zip_stat_t stat = stat_of(archive, i);
    const auto reject = [&](const std::string& problem) {
      fail("the zip directory says that '{}' {}", stat.name, problem);
    };
    const bool deflated = stat.comp_method == ZIP_CM_DEFLATE;
    if (!deflated && stat.comp_method != ZIP_CM_STORE) {
      reject(formatted("has method {}; only stored and deflated can be read", stat.comp_method));
    }
    if (stat.comp_size > packed_left) {
      reject(formatted("takes {}, more than the file has left", counted(stat.comp_size, "byte")));
    }
    packed_left -= stat.comp_size;
    if (stat.size > stat.comp_size * (deflated ? kBestDeflateRatio : 1)) {
      reject(formatted("has {}, which its {} cannot hold", counted(stat.size, "byte"),
                       counted(stat.comp_size, "packed byte")));
    }
    if (deflated && stat.size > inflated_left) {
      reject(
          formatted("takes the inflated size above the limit of {} GiB", kMaxInflatedBytes >> 30));
    }
    if (deflated) inflated_left -= stat.size;
  }
}

}  // namespace

void for_each_zip_member(ByteReader& in,
                         const std::function<void(const std::string&, ByteReader&)>& visit) {
  ArchiveInput input(in);
  const ZipArchive archive =
      open_zip(input, ZIP_RDONLY, formatted("the zip directory that ends at byte {}", in.size()));
  input.show_members();
  const auto members = static_cast<uint64_t>(zip_get_num_entries(archive.get(), 0));
  if (members > kMaxZipMembers) {
    fail("the zip directory lists {}; the limit is {}", counted(members, "member"),
         with_commas(kMaxZipMembers));
  }
  check_claims(archive.get(), members, in.size());
  for (uint64_t i = 0; i < members; ++i) {
    const zip_stat_t stat = stat_of(archive.get(), i);
    const std::string name = stat.name;
    if (name.ends_with('/')) continue;
    at_place(formatted("member '{}'", name), [&] {
      MemberReader member(archive.get(), stat, input);
      visit(name, member);
      member.finish();
    });
  }
}

}  // namespace tensorvet
