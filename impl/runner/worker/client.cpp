#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstring>
#include <set>
#include <thread>

#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "case/cost.hpp"
#include "runner/worker/wire.hpp"
#include "runner/worker/worker.hpp"

namespace tensorvet {
namespace {

constexpr int kWatchMilliseconds = 10;
constexpr auto kNap = std::chrono::microseconds(100);
constexpr auto kNappingTime = std::chrono::milliseconds(10);
constexpr size_t kMaxLogBytes = size_t{1} << 20;
constexpr size_t kTailBytes = size_t{1} << 16;  // A deep traceback fits.
constexpr int64_t kCanaryElements = 10'000;
constexpr double kExitPatienceSeconds = 1;
constexpr double kLastWordsSeconds = 0.2;
constexpr double kLongestPauseSeconds = 900;

// A case has its time once more for each so much load.
constexpr double kLoadOfACase = 1 << 24;
constexpr int64_t kFewInputElements = 1 << 12;

// Importing a framework takes far longer than running a case.
double start_seconds(const WorkerLimits& limits) { return std::max(5.0, 6 * limits.case_seconds); }

// One worker process, and the watch that is kept on it.
class Connection {
 public:
  Connection(const Command& command, const WorkerLimits& limits, WorkerLog& log)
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

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  ~Connection() {
    // An idle worker exits when its channel closes.
    channel_ = Descriptor();
    process_->end(is_busy() ? 0 : kExitPatienceSeconds);
  }

  // It is sent while a reply is awaited.
  void post(const Bytes& request) {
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

  bool is_busy() const { return awaited_ > 0; }

  // Whether it is asked for this operator in these dtypes for the first time.
  bool is_first_call(const Case& the_case) {
    if (the_case.steps.empty()) return false;
    const Step& call = the_case.steps.front();
    return called_.emplace(call.op, call.runs_backward(), dtypes_of(the_case).members()).second;
  }

  // The next message, which lasts until the next call. After a failure the worker is gone.
  // Past `usual_seconds` it is overdue, though it is given `seconds`.
  std::variant<ByteView, Failure> await(double seconds, double usual_seconds = INFINITY) {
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

  Failure stopped(Kind kind, const std::string& what, double patience_seconds = 0) {
    const Exit exit = process_->end(patience_seconds);
    // Bounded, in case something that escaped the kill is still printing.
    for (int reads = 0; reads < 64 && read_output();) ++reads;
    const std::string summary = what.empty() ? "died with " + exit.text() : what;
    return {kind, "the backend " + summary, what.empty() ? exit.text() : signature_of(what), tail_,
            true};
  }

 private:
  ByteView take_message() {
    --awaited_;
    const ByteView message =
        ByteView(incoming_).subspan(taken_ + sizeof(uint64_t), announced_size());
    taken_ += sizeof(uint64_t) + message.size();
    return message;
  }

  // At the signal a Python worker prints where it is, and cuda-host answers with its kernel's line.
  Failure hung(double seconds) {
    process_->signal(kOverdueSignal);
    const Clock::time_point start = Clock::now();
    while (!has_message() && seconds_since(start) < kLastWordsSeconds && wait_and_receive())
      continue;
    Failure failure = stopped(Kind::hang, formatted("gave no answer in {:g} s", seconds));
    if (has_message()) failure.summary += place_of_hang(take_message());
    return failure;
  }

  static std::string place_of_hang(ByteView last_words) {
    try {
      const std::optional<Failure> fault = decode<Outcome>(last_words).fault;
      return fault && fault->kind == Kind::hang ? ": " + fault->summary : "";
    } catch (const Error&) {
      return "";  // It was not at a case.
    }
  }

  Failure crashed() { return stopped(Kind::crash, "", kExitPatienceSeconds); }

  // False once the channel has closed.
  bool wait_and_receive() {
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

  size_t send_some(ByteView bytes) {
    return std::max<ssize_t>(
        0, send(channel_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
  }

  bool receive_some() {
    const ssize_t size = recv(channel_.get(), buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (size <= 0) return size < 0 && (errno == EAGAIN || errno == EINTR);
    incoming_.insert(incoming_.end(), buffer_.begin(), buffer_.begin() + size);
    return true;
  }

  uint64_t announced_size() const {
    uint64_t size = 0;
    if (incoming_.size() - taken_ >= sizeof size)
      std::memcpy(&size, &incoming_[taken_], sizeof size);
    return size;
  }

  bool has_message() const {
    return announced_size() <= kMaxMessageBytes &&
           incoming_.size() - taken_ >= sizeof(uint64_t) + announced_size();
  }

  // False if there was nothing to read.
  bool read_output() {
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
  std::optional<Failure> watch() {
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

  const WorkerLimits& limits_;
  WorkerLog& log_;
  Descriptor channel_;
  Descriptor output_;
  std::unique_ptr<Process> process_;
  Bytes buffer_ = Bytes(size_t{1} << 16);
  Bytes outgoing_;
  size_t sent_ = 0;
  Bytes incoming_;
  size_t taken_ = 0;
  size_t awaited_ = 1;  // At first, the greeting.
  bool is_paused_ = false;
  std::string tail_;  // Of what it has printed since it was last idle.
  std::set<std::tuple<std::string, bool, std::vector<DType>>> called_;
  Clock::time_point first_posted_;
  Clock::time_point next_watch_;
};

Capabilities greeted_by(Connection& connection, const WorkerLimits& limits) {
  const auto reply = connection.await(start_seconds(limits));
  if (const auto* failure = std::get_if<Failure>(&reply)) {
    throw WorkerLost(
        formatted("{} as it started{}{}{}", failure->summary,
                  failure->kind == Kind::hang ? "; a longer --case-timeout allows it more" : "",
                  failure->detail.empty() ? "" : ". It printed:\n", failure->detail));
  }
  auto greeting = decode<Greeting>(std::get<ByteView>(reply));
  if (!greeting.error.empty()) throw WorkerLost(greeting.error);
  return std::move(greeting.capabilities);
}

// In a worker of its own, which no kernel can crash and whose replies wait for no case's.
class TracingWorker {
 public:
  TracingWorker(Command command, WorkerLimits limits)
      : command_(std::move(command)), limits_(limits) {}

  TracedSpec trace(const TraceRequest& request) {
    const std::scoped_lock lock(mutex_);
    // Any wait may be cut short, and its reply would then be taken for the next.
    std::unique_ptr<Connection> connection = std::move(connection_);
    if (!connection) {
      connection = std::make_unique<Connection>(command_, limits_, log_);
      greeted_by(*connection, limits_);
    }
    connection->post(encode(Request{.trace = request}));
    const auto reply = connection->await(start_seconds(limits_));
    if (const auto* failure = std::get_if<Failure>(&reply))
      return {formatted("{} as its reference was traced\n{}", failure->summary, failure->detail)};
    connection_ = std::move(connection);
    return decode<TracedSpec>(std::get<ByteView>(reply));
  }

 private:
  Command command_;
  WorkerLimits limits_;
  WorkerLog log_;  // Another worker prints the same.
  std::mutex mutex_;
  std::unique_ptr<Connection> connection_;
};

class WorkerBackend final : public Backend {
 public:
  WorkerBackend(Command command, WorkerLimits limits, WorkerLog& log)
      : command_(std::move(command)), limits_(limits), log_(log), capabilities_(connect()) {
    capabilities_.tracer = std::make_shared<const Tracer>(
        std::bind_front(&TracingWorker::trace, std::make_shared<TracingWorker>(command_, limits_)));
  }

  const Capabilities& capabilities() const override { return capabilities_; }

  void scale_time_limit(double factor) override { time_factor_ = factor; }

  void tolerate(const Strings& races) override { tolerated_ = races; }

  void start_afresh() override { connection_.reset(); }

  size_t run_ahead(std::span<const Case* const> cases,
                   const std::function<bool()>& should_stop) override {
    ahead_.clear();
    for (const Case* each : cases) post(*each);
    // After a loss, the rest are run when they are asked for.
    for (size_t i = 0; i < cases.size() && connection_; ++i) {
      ahead_.emplace_back(cases[i], outcome_of(*cases[i]));
      if (connection_ && connection_->is_busy() && should_stop()) connection_.reset();
    }
    return ahead_.size();
  }

  Outcome run(const Case& the_case) override {
    const auto ran = std::ranges::find(ahead_, &the_case, &RanAhead::first);
    if (ran != ahead_.end()) ran->first = nullptr;
    Outcome outcome = ran == ahead_.end() ? run_now(the_case) : std::move(ran->second);
    const Refusal* refusal = refusal_in(outcome);
    if (refusal == nullptr) {
      if (!canary_ && !outcome.fault && !outcome.unsupported && is_a_light_load(the_case))
        canary_ = the_case;
      return outcome;
    }
    if (!canary_ || harmless_.contains(signature_of(refusal->message))) return outcome;
    return learn_whether_it_sticks(the_case, std::move(outcome));
  }

  Outcome run_for_feedback(const Case& the_case) override {
    wants_feedback_ = true;
    Outcome outcome = run(the_case);
    wants_feedback_ = false;
    return outcome;
  }

  Files reproducer(const Case& the_case, const Claim& claim) override {
    post(the_case, claim);
    const auto reply = connection_->await(start_seconds(limits_));
    if (const auto* message = std::get_if<ByteView>(&reply)) {
      auto written = decode<Reproducer>(*message);
      if (!written.why_none.empty()) throw Unsupported(written.why_none);
      return std::move(written.files);
    }
    connection_.reset();
    throw Unsupported(std::get<Failure>(reply).summary + " as it was being written");
  }

 private:
  using RanAhead = std::pair<const Case*, Outcome>;

  static double load_of(const Case& the_case) {
    if (the_case.is_giant) return kLoadOfAGiant;
    try {
      return input_elements(the_case) < kFewInputElements ? 0 : cost_of(the_case).load();
    } catch (const Error&) {
      return 0;  // It breaks a rule, or has steps that the reference lacks.
    }
  }

  static double factor_for_size(const Case& the_case) {
    return 1 + std::floor(load_of(the_case) / kLoadOfACase);
  }

  static const Refusal* refusal_in(const Outcome& outcome) {
    for (const Value& value : outcome.values) {
      if (const auto* refusal = std::get_if<Refusal>(&value)) return refusal;
    }
    return nullptr;
  }

  // An empty tensor may never reach the device.
  static bool is_a_light_load(const Case& the_case) {
    return !the_case.inputs.empty() && std::ranges::all_of(the_case.inputs, [](const Input& input) {
      return input.tensor.size() > 0 && input.tensor.size() <= kCanaryElements;
    });
  }

  bool refuses_the_canary() { return canary_ && refusal_in(run_now(*canary_)) != nullptr; }

  // After an error such as CUDA's illegal address, a process refuses every call. The case that is
  // to blame is the one that does this to a new process.
  Outcome learn_whether_it_sticks(const Case& the_case, Outcome outcome) {
    if (refuses_the_canary() || !connection_) {
      ahead_.clear();
      connection_.reset();
      outcome = run_now(the_case);
      if (const Refusal* refusal = refusal_in(outcome);
          refusal != nullptr && refuses_the_canary()) {
        sticky_.insert(signature_of(refusal->message));
        return as_a_loss(*refusal);
      }
    }
    if (const Refusal* refusal = refusal_in(outcome))
      harmless_.insert(signature_of(refusal->message));
    return outcome;
  }

  Outcome as_a_loss(const Refusal& refusal) {
    connection_.reset();
    return {.fault =
                Failure{Kind::error,
                        "refused, and so was every later call in that process: " + refusal.message,
                        signature_of(refusal.message), refusal.traceback, true}};
  }

  void post(const Case& the_case, const std::optional<Claim>& claim = std::nullopt) {
    if (!connection_) connect();
    connection_->post(encode(Request{
        the_case,
        capabilities_.has_definitions ? std::vector<Definition>() : definitions_of(the_case),
        tolerated_, claim, limits_.case_seconds, factor_for_size(the_case), std::nullopt,
        wants_feedback_}));
  }

  Outcome run_now(const Case& the_case) {
    post(the_case);
    return outcome_of(the_case);
  }

  std::variant<ByteView, Failure> reply_to(const Case& the_case) {
    const double for_its_size = time_factor_ > 1 ? 1 : factor_for_size(the_case);
    const double usual =
        limits_.case_seconds * capabilities_.slowness * time_factor_ * for_its_size;
    const bool may_compile =
        limits_.may_compile && time_factor_ >= 1 && connection_->is_first_call(the_case);
    try {
      return connection_->await(may_compile ? std::max(usual, start_seconds(limits_)) : usual,
                                usual);
    } catch (Unanswered& unanswered) {
      connection_.reset();
      unanswered.subject = subject_of(the_case);
      throw;
    }
  }

  Outcome outcome_of(const Case& the_case) {
    auto reply = reply_to(the_case);
    if (const auto* message = std::get_if<ByteView>(&reply)) {
      try {
        auto outcome = decode<Outcome>(*message);
        if (!outcome.coverage.empty()) log_.cover(outcome.coverage);
        for (std::optional<Failure>* failure : {&outcome.fault, &outcome.suspicion}) {
          if (*failure && (*failure)->signature.empty())
            (*failure)->signature = signature_of((*failure)->summary);
        }
        if (outcome.sample) require_a_sample_of(the_case, *outcome.sample);
        if (outcome.unsupported || outcome.fault || outcome.sample ||
            outcome.values.size() == the_case.observe.size()) {
          const Refusal* refusal = sticky_.empty() ? nullptr : refusal_in(outcome);
          if (refusal != nullptr && sticky_.contains(signature_of(refusal->message)))
            return as_a_loss(*refusal);
          if (outcome.needs_new_worker) connection_.reset();
          return outcome;
        }
        fail("the count of values is {}", outcome.values.size());
      } catch (const Error& error) {
        reply = connection_->stopped(Kind::crash, formatted("sent nonsense ({})", error.what()));
      }
    }
    connection_.reset();
    Failure failure = std::get<Failure>(std::move(reply));
    if (failure.kind == Kind::hang) failure.summary += "; --case-timeout sets the limit";
    return {.fault = std::move(failure)};
  }

  Capabilities connect() {
    connection_ = std::make_unique<Connection>(command_, limits_, log_);
    return greeted_by(*connection_, limits_);
  }

  Command command_;
  WorkerLimits limits_;
  WorkerLog& log_;
  std::unique_ptr<Connection> connection_;
  Capabilities capabilities_;
  double time_factor_ = 1;
  bool wants_feedback_ = false;
  Strings tolerated_;
  std::vector<RanAhead> ahead_;
  std::optional<Case> canary_;      // One that it has run without complaint.
  std::set<std::string> harmless_;  // The signatures of refusals, as is the next.
  std::set<std::string> sticky_;
};

}  // namespace

void WorkerLog::append(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  text_ += text.substr(0, kMaxLogBytes - text_.size());
}

std::string WorkerLog::text() const {
  const std::scoped_lock lock(mutex_);
  return text_;
}

void WorkerLog::cover(const LineCoverage& lines) {
  const std::scoped_lock lock(mutex_);
  add_coverage(coverage_, lines);
}

LineCoverage WorkerLog::coverage() const {
  const std::scoped_lock lock(mutex_);
  return coverage_;
}

std::unique_ptr<Backend> start_worker(Command command, WorkerLimits limits, WorkerLog& log) {
  return std::make_unique<WorkerBackend>(std::move(command), limits, log);
}

}  // namespace tensorvet
