#include "state/arrays/array_file.hpp"

#include "base/error.hpp"
#include "state/arrays/formats/mxnet_arrays.hpp"
#include "state/arrays/formats/npz.hpp"
#include "state/arrays/formats/safetensors.hpp"
#include "state/optimizers/java_stream.hpp"
#include "state/optimizers/scala_states.hpp"

namespace tensorvet {

ArrayFormat recognize_format(ByteReader& in) {
  // No file of any of these formats is shorter.
  const auto first = in.read<uint64_t>("the magic");
  const std::string next = in.read_text(2, "what follows the magic");
  in.seek(0);
  const std::string_view magic(reinterpret_cast<const char*>(&first), sizeof first);

  // safetensors has no magic, and its header's length may happen to be MXNet's.
  if (first <= UINT32_MAX && next.find_first_of("{ \t\r\n") == 0 && next[1] != '\0') {
    return {"safetensors", scan_safetensors};
  }
  if (first == kMxnetListMagic) return {"MXNet array file", scan_mxnet_arrays};
  if (magic.starts_with(kNpyMagic)) return {".npy", scan_npy};
  if (magic.starts_with("PK\3\4") || magic.starts_with("PK\5\6")) return {".npz", scan_npz};
  if (magic.starts_with(kJavaStreamMagic)) return {"Scala updater stream", scan_scala_states};
  if (magic == "version ") fail("this looks like a Git LFS pointer; fetch the file that it names");
  fail(
      "the magic at byte 0 is {:#x}, not the 0x112 of an MXNet array file, nor the start of .npy, "
      ".npz, safetensors or a Scala updater stream",
      first);
}

}  // namespace tensorvet
