#include "gpu/runtime/images/fatbin.hpp"

#include <lz4.h>
#include <zstd.h>

#include "gpu/runtime/images/elf.hpp"

namespace tensorvet::gpu::runtime {
namespace {

struct FatbinHeader {
  static constexpr uint32_t kMagic = 0xBA55ED50;

  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t size;
};

struct ImageHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t padded_size;
  uint32_t compressed_size;
  uint32_t options;
  uint16_t minor;
  uint16_t major;
  uint32_t architecture;
  uint64_t name;
  uint64_t flags;
  uint64_t unused;
  uint64_t decompressed_size;
};

constexpr uint64_t kLz4 = 1 << 13;
constexpr uint64_t kZstd = 1 << 15;
constexpr uint64_t kForOneArchitecture = 1 << 20;  // As sm_90a is.
constexpr uint64_t kForOneFamily = 1 << 21;        // As sm_100f is.

}  // namespace

bool Image::runs_on(int gpu) const {
  if ((flags & kForOneArchitecture) != 0) return architecture == gpu;
  const bool is_portable = kind == Kind::ptx && (flags & kForOneFamily) == 0;
  return architecture <= gpu && (is_portable || architecture / 10 == gpu / 10);
}

std::string Image::contents() const {
  std::string text(size, '\0');
  uint64_t made = size;
  if ((flags & kZstd) != 0) {
    made = ZSTD_decompress(text.data(), size, stored.data(), stored.size());
  } else if ((flags & kLz4) != 0) {
    made = LZ4_decompress_safe(reinterpret_cast<const char*>(stored.data()), text.data(),
                               stored.size(), size);
  } else {
    text = text_of(stored);
  }
  if (made != size) fail("the image for sm_{} cannot be decompressed", architecture);
  if (kind == Kind::ptx) text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

std::vector<Image> images_in(const void* fatbin) {
  const auto* first = static_cast<const uint8_t*>(fatbin);
  const auto header = record_at<FatbinHeader>({first, sizeof(FatbinHeader)}, 0);
  if (header.magic != FatbinHeader::kMagic) fail("it has no fatbin's magic number");
  const ByteView bytes(first + header.header_size, header.size);

  std::vector<Image> images;
  for (uint64_t offset = 0; offset < bytes.size();) {
    const auto image = record_at<ImageHeader>(bytes, offset);
    if (image.header_size < sizeof image) fail("the image at {} has a short header", offset);
    const ByteView padded = part_of(bytes, offset + image.header_size, image.padded_size);
    const bool is_compressed = (image.flags & (kLz4 | kZstd)) != 0;
    images.push_back({.kind = static_cast<Image::Kind>(image.kind),
                      .architecture = static_cast<int>(image.architecture),
                      .version = 10 * image.major + image.minor,
                      .flags = image.flags,
                      .stored = is_compressed ? part_of(padded, 0, image.compressed_size) : padded,
                      .size = is_compressed ? image.decompressed_size : padded.size()});
    offset += image.header_size + padded.size();
  }
  return images;
}

std::optional<Image> best_image(const std::vector<Image>& images, Image::Kind kind, int gpu) {
  const auto rank = [](const Image& image) {
    return std::tuple(image.architecture, (image.flags & kForOneArchitecture) != 0,
                      (image.flags & kForOneFamily) != 0);
  };
  std::optional<Image> best;
  for (const Image& image : images) {
    if (image.kind == kind && image.runs_on(gpu) && (!best || rank(image) > rank(*best)))
      best = image;
  }
  return best;
}

}  // namespace tensorvet::gpu::runtime
