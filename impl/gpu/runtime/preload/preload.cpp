// Makes a whole program's run one session, and logs it for `tensorvet run`. docs/cuda-runtime.md
// has the variables and the lines.

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <set>

#include "base/files.hpp"
#include "base/json.hpp"
#include "gpu/runtime/preload/coverage.hpp"
#include "gpu/runtime/preload/redirect.hpp"
#include "gpu/runtime/state.hpp"

namespace tensorvet::gpu::runtime {
namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

class RunLog {
 public:
  bool hear(const Fault& fault) {
    if (!heard_.insert(fault.text).second) return true;
    append({{"kind", name_of(fault.kind)}, {"signature", fault.signature}, {"text", fault.text}});
    if (fault.kind != Fault::Kind::hang && fault.kind != Fault::Kind::unsupported) return true;
    append_progress();
    std::fflush(nullptr);
    _exit(2);
  }

  // The program may be killed at any time, so the log is never far behind.
  void count_launch() {
    // The modules go in nvcc's exit handlers, and this one then runs before those.
    if (!last_progress_) std::atexit([] { load_all_modules(); });
    ++unlogged_launches_;
    const auto now = std::chrono::steady_clock::now();
    if (last_progress_ && now - *last_progress_ < std::chrono::seconds(1)) return;
    last_progress_ = now;
    append_progress();
  }

  void append_progress() {
    if (unlogged_launches_ > 0) append({{"launches", std::exchange(unlogged_launches_, 0)}});
    const uint64_t covered = machine().covered_blocks();
    if (std::exchange(logged_blocks_, covered) != covered) append_coverage();
  }

  void append_coverage() const {
    const Json files = coverage_as_json();
    if (!files.empty()) append({{"coverage", files}});
  }

 private:
  // It opens the file each time, since a program may close what it did not open.
  void append(const Json& entry) const {
    const std::string line = json_text(entry) + '\n';
    const Descriptor file(
        path_.empty() ? dup(STDERR_FILENO)
                      : open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
    if (write(file.get(), line.data(), line.size()) == std::ssize(line)) return;
    // A finding that is lost would look like a pass.
    std::perror("tensorvet: cannot write the log of the run");
    _exit(2);
  }

  std::string path_ = setting("TENSORVET_RUN_LOG");
  std::optional<std::chrono::steady_clock::time_point> last_progress_;
  std::set<std::string> heard_;
  uint64_t unlogged_launches_ = 0;
  uint64_t logged_blocks_ = 0;
};

void begin_run() {
  Machine::Session session{[](const Fault& fault) { return the<RunLog>().hear(fault); }};
  session.seed = parse_integer<uint64_t>(setting("TENSORVET_RUN_SEED")).value_or(0);
  if (const std::string seconds = setting("TENSORVET_RUN_LAUNCH_SECONDS"); !seconds.empty())
    session.launch_seconds = std::strtod(seconds.c_str(), nullptr);
  if (std::string name = setting("TENSORVET_RUN_ARCH"); !name.empty()) {
    if (name.starts_with("sm_")) name.erase(0, 3);
    set_architecture(parse_integer<int>(name).value_or(0));
  }
  begin(std::move(session));
  the<Platform>().before_launch = [] { the<RunLog>().count_launch(); };
  watch_host();
}

[[gnu::constructor]] void start() {
  RunLog& log = the<RunLog>();  // It reads the environment before the program can change that.
  try {
    begin_run();
    redirect_executable();
  } catch (const Error& error) {
    log.hear({Fault::Kind::unsupported, error.what(), error.what()});
  }
}

[[gnu::destructor]] void end() {
  const std::scoped_lock guard(lock());
  finish();
  the<RunLog>().append_progress();
  the<RunLog>().append_coverage();
}

}  // namespace
}  // namespace tensorvet::gpu::runtime
