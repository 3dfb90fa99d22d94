#include "state/arrays/formats/npz.hpp"

#include <set>

#include "base/error.hpp"
#include "state/arrays/formats/zip_archive.hpp"

namespace tensorvet {
namespace {

constexpr std::string_view kMemberSuffix = ".npy";

// What the Finder adds when it packs a folder.
constexpr std::string_view kMacLeavings = "__MACOSX/";

}  // namespace

Labels scan_npz(ByteReader& in, const ArrayVisitor& visit) {
  Labels labels;
  std::set<std::string> seen;
  for_each_zip_member(in, [&](std::string name, ByteReader& member) {
    if (name.starts_with(kMacLeavings)) return;
    if (name.ends_with(kMemberSuffix)) name.resize(name.size() - kMemberSuffix.size());
    if (!seen.insert(name).second) fail("an earlier member also holds an array named '{}'", name);
    scan_npy(member, visit);
    labels.names.push_back(std::move(name));
  });
  return labels;
}

void write_npz(ByteSink& out, const ArrayList& list, bool deflate, const NpyOptions& options) {
  if (!list.labels.metadata.empty()) fail(".npz holds no metadata");
  const Strings names = distinct_names_of_dense_arrays(list, ".npz");
  std::vector<Bytes> headers(names.size());
  std::vector<std::shared_ptr<Storage>> elements(names.size());
  std::vector<ZipMember> members(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].starts_with(kMacLeavings)) fail("'{}' would be passed over in reading", names[i]);
    const auto& tensor = std::get<Tensor>(list.arrays[i]);
    headers[i] = at_place(formatted("'{}'", names[i]), [&] { return npy_header(tensor, options); });
    elements[i] = npy_elements(tensor, options);
    members[i] = {names[i] + std::string(kMemberSuffix), {headers[i], elements[i]->bytes()}};
  }
  write_zip(out, members, deflate);
}

}  // namespace tensorvet
