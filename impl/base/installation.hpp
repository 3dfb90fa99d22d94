#pragma once

#include "base/files.hpp"

// The program finds its files from where it lies, so an installation can be moved. A build tree has
// the same layout, made of links.

namespace tensorvet {

// Read once: after a rebuild, the link names a deleted file.
inline const Path& own_program() {
  static const Path kProgram = std::filesystem::read_symlink("/proc/self/exe");
  return kProgram;
}

inline Path installation() { return own_program().parent_path().parent_path(); }

inline Path resource(std::string_view name) { return installation() / "share/tensorvet" / name; }

}  // namespace tensorvet
