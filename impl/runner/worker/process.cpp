#include "runner/worker/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <set>
#include <thread>

#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "runner/worker/keeper.hpp"
#include "runner/worker/wire.hpp"

namespace tensorvet {
namespace {

void append_pointers(const Strings& texts, std::vector<char*>& pointers) {
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
}

Strings variables_for(const Command& command) {
  Strings all = command.overrides;
  for (char** entry = environ; *entry != nullptr; ++entry) all.emplace_back(*entry);
  all.insert(all.end(), command.environment.begin(), command.environment.end());
  std::set<std::string> keys;
  Strings first_of_each;
  for (std::string& entry : all) {
    if (keys.insert(entry.substr(0, entry.find('='))).second)
      first_of_each.push_back(std::move(entry));
  }
  return first_of_each;
}

// Runs between fork and exec in a threaded program, and so allocates nothing.
[[noreturn]] void become(char* const* arguments, char* const* environment, pid_t parent, int output,
                         int channel, int errors) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  setsid();
  // Crashes are expected here, and their cases are kept instead.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  if (output != Process::kOwnStreams) {
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
  }
  errors = fcntl(errors, F_DUPFD_CLOEXEC, kWorkerChannel + 1);
  if (channel >= 0) fcntl(dup2(channel, kWorkerChannel), F_SETFD, 0);
  execvpe(arguments[0], arguments, environment);
  const int cause = errno;
  _exit(write(errors, &cause, sizeof cause) > 0 ? 1 : 2);
}

}  // namespace

Descriptor create_log(const Path& path) {
  Descriptor log(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (log.get() < 0) fail("cannot write {}: {}", path.string(), system_error_text());
  return log;
}

std::string Exit::text() const {
  if (signal == 0) return formatted("exit status {}", status);
  // Linux's, from 1. The wheel's glibc is older than sigabbrev_np.
  static const auto kNames = split(
      "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP "
      "TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH POLL PWR SYS",
      " ");
  return signal > std::ssize(kNames) ? formatted("signal {}", signal)
                                     : formatted("SIG{}", kNames[signal - 1]);
}

Process::Process(const Command& command, int output, int channel) {
  std::vector<char*> arguments;
  append_pointers(command.arguments, arguments);
  const Strings variables = variables_for(command);
  std::vector<char*> environment;
  append_pointers(variables, environment);

  // A successful exec closes this pipe; a failed one sends its errno.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", system_error_text());
  const Descriptor errors(ends[0]);
  Descriptor errors_in_child(ends[1]);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ == 0) become(arguments.data(), environment.data(), parent, output, channel, ends[1]);
  if (id_ < 0) fail("cannot start a process: {}", system_error_text());
  errors_in_child = Descriptor();
  entrust_to_keeper(id_);
  if (int cause = 0; read(errors.get(), &cause, sizeof cause) > 0) {
    end();
    errno = cause;
    fail("cannot run {}: {}", command.arguments.front(), system_error_text());
  }
}

bool Process::has_exited() const {
  // Not reaped yet, so that its id stays ours until its whole group has been killed.
  siginfo_t info{};
  return exit_ || waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void Process::signal(int number) const {
  if (!exit_) kill(id_, number);
}

uint64_t Process::resident_bytes() const {
  uint64_t mapped_pages = 0;
  uint64_t resident_pages = 0;
  std::ifstream(formatted("/proc/{}/statm", id_)) >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

Exit Process::wait(double seconds) {
  const Clock::time_point start = Clock::now();
  while (seconds_since(start) < seconds && !has_exited()) {
    if (interrupted()) throw Interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return end();
}

Exit Process::end(double patience_seconds) {
  if (exit_) return *exit_;
  const Clock::time_point start = Clock::now();
  while (seconds_since(start) < patience_seconds && !has_exited()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  kill(-id_, SIGKILL);
  take_from_keeper(id_);
  int status = 0;
  waitpid(id_, &status, 0);
  return exit_.emplace(WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)}
                                           : Exit{.status = WEXITSTATUS(status)});
}

std::optional<Path> find_program(std::string_view name) {
  const char* folders = std::getenv("PATH");
  for (const std::string_view folder : split(folders == nullptr ? "" : folders, ":")) {
    if (Path program = Path(folder) / name; access(program.c_str(), X_OK) == 0) return program;
  }
  return std::nullopt;
}

}  // namespace tensorvet
