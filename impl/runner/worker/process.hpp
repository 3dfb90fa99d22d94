#pragma once

#include <sys/types.h>

#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "base/fields.hpp"
#include "base/files.hpp"

namespace tensorvet {

// An empty file for a child's output.
Descriptor create_log(const Path& path);

struct Command {
  Strings arguments;    // The first is looked up in PATH.
  Strings environment;  // Each KEY=VALUE, for the keys that this process's environment lacks.
  Strings overrides;    // The same, for any key.

  TV_FIELDS(arguments, environment, overrides)
};

struct Exit {
  int status = 0;  // Unless a signal ended it.
  int signal = 0;

  bool is_success() const { return status == 0 && signal == 0; }

  // "SIGSEGV", "exit status 3"
  std::string text() const;
};

// A child in a session of its own. It and all that it starts end with this object or with this
// program, however that dies. It also ends with the thread that made it.
class Process {
 public:
  // As `output`, it gives the child this program's own input, output and error.
  static constexpr int kOwnStreams = -1;

  // Standard output and error go to `output`. `channel`, if any, becomes descriptor kWorkerChannel.
  Process(const Command& command, int output, int channel = -1);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { end(); }

  bool has_exited() const;
  void signal(int number) const;
  uint64_t resident_bytes() const;

  // Waits up to `patience_seconds` for it to exit, kills whatever is left, and says how it ended.
  Exit end(double patience_seconds = 0);

  // The same, but throws Interrupted once the program is asked to stop.
  Exit wait(double seconds = HUGE_VAL);

 private:
  pid_t id_ = 0;
  std::optional<Exit> exit_;
};

// The program of that name on PATH.
std::optional<Path> find_program(std::string_view name);

}  // namespace tensorvet
