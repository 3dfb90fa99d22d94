#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "case/backend_choice.hpp"

// Folders of inputs. Each is named by its contents, so that no run overwrites another's.

namespace tensorvet {

// A fuzz target's program, and the name of its folders.
struct FuzzProgram {
  enum class Runs : uint8_t {
    a_parser,     // On plain bytes.
    linked_code,  // Cases, on the project's code or on a plugin.
    a_worker,     // Cases, on a user's file.
  };

  std::string name;
  Path binary;
  Runs runs = Runs::linked_code;
  BackendChoice backend;  // That its crashes are put down to. None for the project's own targets.
  Strings environment;

  // What OSS-Fuzz allows one input. A worker has limits of its own, and may have to compile.
  int input_seconds() const { return runs == Runs::a_worker ? 1800 : 25; }
};

// Sorted, and empty if there is no such folder. Hidden and half-written files are left out.
std::vector<Path> files_in(const Path& folder);

// Otherwise someone has named it.
bool is_named_by_hash(const Path& file);

std::string read_input(const Path& file);

// Both return where it is stored. Moving needs no room on the disk.
Path store_input(std::string_view contents, const Path& folder);
Path move_input(const Path& file, const Path& folder);

struct Reseeded {
  uint64_t kept = 0;
  uint64_t added = 0;
  uint64_t removed = 0;
};

// Leaves in `seeds` few of its own inputs and those of `found`, which reach all the edges that they
// do together. A seed that someone has named stays. The program is libFuzzer's.
Reseeded reseed(const FuzzProgram& program, const Path& found, const Path& seeds);

}  // namespace tensorvet
