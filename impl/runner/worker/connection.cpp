#include "runner/worker/connection.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <thread>

#include "runner/worker/wire.hpp"

namespace tensorvet {
namespace {

constexpr int kWatchMilliseconds = 10;
constexpr auto kNap = std::chrono::microseconds(100);
constexpr auto kNappingTime = std::chrono::milliseconds(10);
constexpr size_t kTailBytes = size_t{1} << 16;  // A deep traceback fits.
constexpr double kExitPatienceSeconds = 1;
constexpr double kLastWordsSeconds = 0.2;
constexpr double kLongestPauseSeconds = 900;

std::string place_of_hang(ByteView last_words) {
  try {
    const std::optional<Failure> fault = decode<Outcome>(last_words).fault;
    return fault && fault->kind == Kind::hang ? ": " + fault->summary : "";
  } catch (const Error&) {
    return "";  // It was not at a case.
  }
}

}  // namespace

Connection::Connection(const Command& command, const WorkerLimits& limits, WorkerLog& log)
    : limits_(limits), log_(log) {
  std::array<int, 2> channel{-1, -1};
  std::array<int, 2> output{-1, -1};
  const bool made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel.data()) == 0 &&
                    pipe2(output.data(), O_CLOEXEC) == 0;
  channel_ = Descriptor(channel[0]);
  output_ = Descriptor(output[0]);
  const Descriptor their_channel(channel[1]);
  const Descriptor their_output(output[1]);
  if (!made) fail("cannot make a channel to a worker: {}", system_error_text());
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  process_ = std::make_unique<Process>(command, their_output.get(), their_channel.get());
}

Connection::~Connection() {
  // An idle worker exits when its channel closes.
  channel_ = Descriptor();
  process_->end(is_busy() ? 0 : kExitPatienceSeconds);
}

void Connection::post(const Bytes& request) {
  if (awaited_++ == 0) {
    outgoing_.clear();
    sent_ = 0;
    tail_.clear();
    first_posted_ = Clock::now();
  }
  const uint64_t size = request.size();
  const auto* header = reinterpret_cast<const uint8_t*>(&size);
  outgoing_.insert(outgoing_.end(), header, header + sizeof size);
  outgoing_.insert(outgoing_.end(), request.begin(), request.end());
}

bool Connection::is_first_call(const Case& the_case) {
  if (the_case.steps.empty()) return false;
  const Step& call = the_case.steps.front();
  return called_.emplace(call.op, call.runs_backward(), dtypes_of(the_case).members()).second;
}

std::variant<ByteView, Failure> Connection::await(double seconds, double usual_seconds) {
  std::optional<Clock::time_point> start;
  while (!has_message() || announced_size() == 0) {
    if (has_message()) {
      taken_ += sizeof(uint64_t);
      is_paused_ = !is_paused_;
      start = Clock::now();
      continue;
    }
    if (!start) start = Clock::now();
    incoming_.erase(incoming_.begin(),
                    incoming_.begin() + static_cast<ptrdiff_t>(std::exchange(taken_, 0)));
    if (sent_ < outgoing_.size()) sent_ += send_some(ByteView(outgoing_).subspan(sent_));
    if (!wait_and_receive()) return crashed();
    if (announced_size() > kMaxMessageBytes) return stopped(Kind::crash, "sent nonsense");
    if (auto failure = watch()) return *failure;
    if (has_message()) continue;
    const double waited = seconds_since(*start);
    if (work_is_cancelled)
      throw is_paused_ ? Unanswered(0, false) : Unanswered(waited, waited > usual_seconds);
    const double allowed = is_paused_ ? std::max(seconds, kLongestPauseSeconds) : seconds;
    if (waited > allowed) return hung(allowed);
  }
  return take_message();
}

Failure Connection::stopped(Kind kind, const std::string& what, double patience_seconds) {
  const Exit exit = process_->end(patience_seconds);
  // Bounded, in case something that escaped the kill is still printing.
  for (int reads = 0; reads < 64 && read_output();) ++reads;
  const std::string summary = what.empty() ? "died with " + exit.text() : what;
  return {kind, "the backend " + summary, what.empty() ? exit.text() : signature_of(what), tail_,
          true};
}

ByteView Connection::take_message() {
  --awaited_;
  const ByteView message = ByteView(incoming_).subspan(taken_ + sizeof(uint64_t), announced_size());
  taken_ += sizeof(uint64_t) + message.size();
  return message;
}

// At the signal a Python worker prints where it is, and cuda-host answers with its kernel's line.
Failure Connection::hung(double seconds) {
  process_->signal(kOverdueSignal);
  const Clock::time_point start = Clock::now();
  while (!has_message() && seconds_since(start) < kLastWordsSeconds && wait_and_receive()) continue;
  Failure failure = stopped(Kind::hang, formatted("gave no answer in {:g} s", seconds));
  if (has_message()) failure.summary += place_of_hang(take_message());
  return failure;
}

Failure Connection::crashed() { return stopped(Kind::crash, "", kExitPatienceSeconds); }

// False once the channel has closed.
bool Connection::wait_and_receive() {
  const bool has_unsent = sent_ < outgoing_.size();
  // Waking for each of many quick replies would cost more than the cases do.
  if (awaited_ > 1 && !has_unsent && Clock::now() - first_posted_ < kNappingTime)
    std::this_thread::sleep_for(kNap);
  const auto wanted = static_cast<int16_t>(has_unsent ? POLLIN | POLLOUT : POLLIN);
  std::array<pollfd, 2> watched{{{channel_.get(), wanted, 0}, {output_.get(), POLLIN, 0}}};
  poll(watched.data(), watched.size(), kWatchMilliseconds);
  if (watched[1].revents != 0) read_output();
  return (watched[0].revents & ~POLLOUT) == 0 || receive_some();
}

size_t Connection::send_some(ByteView bytes) {
  return std::max<ssize_t>(
      0, send(channel_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
}

bool Connection::receive_some() {
  const ssize_t size = recv(channel_.get(), buffer_.data(), buffer_.size(), MSG_DONTWAIT);
  if (size <= 0) return size < 0 && (errno == EAGAIN || errno == EINTR);
  incoming_.insert(incoming_.end(), buffer_.begin(), buffer_.begin() + size);
  return true;
}

uint64_t Connection::announced_size() const {
  uint64_t size = 0;
  if (incoming_.size() - taken_ >= sizeof size) std::memcpy(&size, &incoming_[taken_], sizeof size);
  return size;
}

bool Connection::has_message() const {
  return announced_size() <= kMaxMessageBytes &&
         incoming_.size() - taken_ >= sizeof(uint64_t) + announced_size();
}

// False if there was nothing to read.
bool Connection::read_output() {
  const ssize_t size = read(output_.get(), buffer_.data(), buffer_.size());
  if (size == 0) output_ = Descriptor();
  if (size <= 0) return false;
  const std::string_view text = text_of(std::span(buffer_).first(size));
  log_.append(text);
  tail_ += text;
  if (tail_.size() > kTailBytes) tail_.erase(0, tail_.size() - kTailBytes);
  return true;
}

// Memory is polled because address-space limits break CUDA, JIT compilers and sanitizers.
std::optional<Failure> Connection::watch() {
  if (Clock::now() < next_watch_) return std::nullopt;
  next_watch_ = Clock::now() + std::chrono::milliseconds(kWatchMilliseconds);
  if (process_->resident_bytes() >> 20 > limits_.memory_megabytes) {
    return stopped(Kind::memory, formatted("used more than {} MB", limits_.memory_megabytes));
  }
  // A child of the worker may be holding the channel open.
  pollfd channel{channel_.get(), POLLIN, 0};
  if (incoming_.empty() && process_->has_exited() && poll(&channel, 1, 0) == 0) return crashed();
  return std::nullopt;
}

}  // namespace tensorvet
