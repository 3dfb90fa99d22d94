#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/bytes.hpp"

// libzip, over this project's readers and sinks. Members are stored or deflated.

namespace tensorvet {

// Of the record that ends an archive, less its comment. An empty archive is nothing else.
inline constexpr std::string_view kZipEndSignature = "PK\5\6";
inline constexpr uint64_t kZipEndBytes = 22;

inline constexpr uint64_t kMaxZipMembers = 4'000'000;

// Of all the deflated members together.
inline constexpr uint64_t kMaxInflatedBytes = uint64_t{256} << 30;

// The reader's offsets count from the start of the member. It inflates as it goes, so `visit` must
// not read a byte twice. Folders are passed over. Each member's checksum is checked after its
// visit.
void for_each_zip_member(ByteReader& in,
                         const std::function<void(const std::string&, ByteReader&)>& visit);

struct ZipMember {
  std::string name;
  std::vector<ByteView> pieces;  // Its contents are these, joined.
};

// The bytes depend on the members alone: every date is 1980-01-01.
void write_zip(ByteSink& out, const std::vector<ZipMember>& members, bool deflate);

}  // namespace tensorvet
