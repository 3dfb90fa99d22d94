#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace tensorvet::gpu::runtime {

// One entry of a fatbin: the code of a source file for one architecture.
struct Image {
  enum class Kind : uint8_t { ptx = 1, cubin = 2 };

  Kind kind;
  int architecture;
  int version;  // Of PTX, as in 90 for 9.0.
  uint64_t flags;
  ByteView stored;
  uint64_t size;  // Once it is decompressed.

  bool runs_on(int gpu) const;
  std::string contents() const;
};

// Those of a fatbin that nvcc has put in this process. Throws Error if it is malformed.
std::vector<Image> images_in(const void* fatbin);

// The one of this kind that such a GPU would prefer.
std::optional<Image> best_image(const std::vector<Image>& images, Image::Kind kind, int gpu);

}  // namespace tensorvet::gpu::runtime
