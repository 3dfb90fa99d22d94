#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/random.hpp"
#include "base/text.hpp"
#include "properties/tests/gpu/instructions/samples.hpp"

// The record of a GPU's answers to the exact instructions. Each line is a digest of those for one
// mnemonic and its types, or names a form that the GPU did not run.
namespace tensorvet::gpu::arithmetic {

inline constexpr size_t kRecordedSamples = 1024;

using Digests = std::map<Form, std::optional<uint64_t>>;

inline uint64_t digest_of(const Columns& results) {
  uint64_t digest = 0;
  for (const auto& column : results) {
    for (size_t i = 0; i < kRecordedSamples; ++i) digest = scramble(digest + column[i] + 1);
  }
  return digest;
}

inline std::string unrecorded_line(const Form& form) {
  return formatted("unrecorded {} {} {}", form.opcode, form.results, form.sources);
}

inline Strings record_of(const Digests& digests) {
  Strings lines;
  std::map<std::string, uint64_t> families;
  for (const auto& [form, digest] : digests) {
    if (!digest) {
      lines.push_back(unrecorded_line(form));
      continue;
    }
    const std::string types =
        joined(types_named_by(form), ".", [](const NamedType& type) { return type.name; });
    uint64_t& family = families[formatted("{}.{}", mnemonic_of(form), types)];
    family = mix(family, *digest);
  }
  for (const auto& [name, digest] : families)
    lines.push_back(formatted("{} {:08x}", name, digest >> 32));
  return lines;
}

}  // namespace tensorvet::gpu::arithmetic
