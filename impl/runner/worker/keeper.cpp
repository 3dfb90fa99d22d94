#include "runner/worker/keeper.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <set>

#include "runner/worker/process.hpp"

namespace tensorvet {
namespace {

// Each line is the whole list, and the input ends when this process does.
constexpr const char* kKeeperScript =
    "cd /; while read -r line; do groups=$line; done; for each in $groups; do kill -9 -$each; done";

class Keeper {
 public:
  Keeper() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      fail("cannot make a channel to the workers' keeper: {}", system_error_text());
    lifeline_ = Descriptor(ends[0]);
    const Descriptor theirs(ends[1]);
    posix_spawn_file_actions_t actions{};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_t attributes{};
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    std::array<const char*, 4> arguments{"sh", "-c", kKeeperScript, nullptr};
    const int cause = posix_spawn(&id_, "/bin/sh", &actions, &attributes,
                                  const_cast<char**>(arguments.data()), environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = cause;
    if (cause != 0) fail("cannot run /bin/sh: {}", system_error_text());
  }

  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;

  ~Keeper() {
    shutdown(lifeline_.get(), SHUT_RDWR);
    waitpid(id_, nullptr, 0);
  }

  void mark(pid_t group, bool is_kept) {
    const std::scoped_lock lock(mutex_);
    groups_.erase(group);
    if (is_kept) groups_.insert(group);
    const std::string line = joined(groups_, " ") + "\n";
    send(lifeline_.get(), line.data(), line.size(), MSG_NOSIGNAL);
  }

 private:
  pid_t id_ = 0;
  Descriptor lifeline_;
  std::mutex mutex_;
  std::set<pid_t> groups_;
};

Keeper& the_keeper() {
  static Keeper keeper;
  return keeper;
}

}  // namespace

void entrust_to_keeper(pid_t group) { the_keeper().mark(group, true); }

void take_from_keeper(pid_t group) { the_keeper().mark(group, false); }

}  // namespace tensorvet
