#pragma once

#include "backends/testing/alteration.hpp"

// Backends that compute in unusual but correct ways. Any finding in one is a false alarm.

namespace tensorvet::faulty {

struct SoundWay {
  std::string_view name;
  std::vector<std::pair<std::string_view, Kernel>> kernels;  // By operator. It offers no others.
  Arithmetic declared;

  std::unique_ptr<Backend> make() const;
};

std::span<const SoundWay> all_sound_ways();

// Throws, with the names, if there is none of this one.
const SoundWay& sound_way_named(std::string_view name);

}  // namespace tensorvet::faulty
