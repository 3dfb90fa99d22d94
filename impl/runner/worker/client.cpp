#include <algorithm>
#include <cmath>
#include <set>

#include "case/cost.hpp"
#include "runner/worker/connection.hpp"
#include "runner/worker/wire.hpp"
#include "runner/worker/worker.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMaxLogBytes = size_t{1} << 20;
constexpr int64_t kCanaryElements = 10'000;

// A case has its time once more for each so much load.
constexpr double kLoadOfACase = 1 << 24;
constexpr int64_t kFewInputElements = 1 << 12;

// Importing a framework takes far longer than running a case.
double start_seconds(const WorkerLimits& limits) { return std::max(5.0, 6 * limits.case_seconds); }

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
