#include "search/campaign/campaign.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <semaphore>

#include "case/cost.hpp"
#include "runner/observed_backend.hpp"
#include "search/campaign/failure_triage.hpp"
#include "search/campaign/losses.hpp"
#include "search/campaign/pace.hpp"
#include "search/campaign/pursuit.hpp"
#include "search/gaps.hpp"
#include "search/shard.hpp"
#include "search/topics.hpp"
#include "triage/investigate.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kIdleJob = UINT64_MAX;
constexpr uint64_t kMaxBatch = 64;
constexpr int64_t kElementsInABatch = 50'000;
constexpr auto kProgressInterval = std::chrono::milliseconds(100);

// No large case is run that is expected to take more of --case-timeout.
constexpr double kShareOfTheTimeLimit = 0.4;

// Such a case takes gigabytes, here and in its worker, so few jobs run one at a time.
constexpr int64_t kElementsOfAHugeCase = 1 << 23;
constexpr int kHugeCasesAtOnce = 2;

// A task is pursued after so many of its cases, which find a plain defect sooner.
constexpr uint64_t kTurnOfAPursuit = 31;

class Campaign {
 public:
  Campaign(const Plan& plan, const Property& sequences, const ShardCases& share,
           const CampaignOptions& options, uint64_t cases, Clock::time_point start, double slowness,
           Results results)
      : plan_(plan),

        share_(share),
        options_(options),
        cases_(cases),
        start_(start),
        pace_(kShareOfTheTimeLimit * options.case_seconds * slowness),
        results_(std::move(results)),
        running_(options.jobs, kIdleJob),
        triage_(plan, sequences, options, results_, mutex_,
                [this] { return should_stop(kShrinkingGraceSeconds); }) {}

  Results run(std::unique_ptr<Backend> first, const BackendFactory& make_backend,
              const CampaignListener& listener) {
    // Each waits for its thread as it ends. libc++ 19 has no jthread.
    std::vector<std::future<void>> threads;
    threads.reserve(options_.jobs);
    for (int job = 0; job < options_.jobs; ++job) {
      threads.push_back(std::async(std::launch::async, [&, job] {
        guarded([&] { search(job, job == 0 ? *first : *make_backend()); });
        const std::scoped_lock lock(mutex_);
        running_[job] = kIdleJob;
        ++finished_jobs_;
        turn_changed_.notify_all();
        job_finished_.notify_all();
      }));
    }
    std::unique_lock lock(mutex_);
    while (!job_finished_.wait_for(lock, kProgressInterval,
                                   [&] { return finished_jobs_ == options_.jobs; })) {
      results_.seconds = seconds_since(start_);
      const Results snapshot = results_;
      lock.unlock();
      if (listener.on_progress) guarded([&] { listener.on_progress(snapshot); });
      lock.lock();
    }
    results_.seconds = seconds_since(start_);
    results_.complete = !abandoned_ && !interrupted();
    results_.passing = std::move(passing_);
    if (options_.shard) {
      results_.buckets = std::make_shared<Buckets>(triage_.release_buckets());
    } else {
      results_.add_steps_wrong_alone();
    }
    return results_;
  }

 private:
  using Standing = FailureTriage::Standing;

  template <class Work>
  void guarded(Work work) {
    try {
      work();
    } catch (const Unanswered& wait) {
      const std::scoped_lock lock(mutex_);
      if (may_be_a_hang(wait, options_) && !wait.subject.empty())
        ++results_.evidence[{wait.subject}].unanswered;
    } catch (const Interrupted&) {
      return;  // A signal or the end of its time, which every job sees for itself.
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      if (results_.error.empty()) results_.error = error.what();
      abandoned_ = true;
    }
  }

  bool should_stop(double grace_seconds) const {
    return abandoned_ || is_time_to_stop(options_, start_, grace_seconds);
  }

  // The first case's position in this shard, and the count.
  std::pair<uint64_t, uint64_t> next_batch(int job) {
    const std::scoped_lock lock(mutex_);
    if (should_stop(0)) return {};
    // Small at either end, so that a first finding comes soon and the jobs finish together.
    const uint64_t left = cases_ - next_;
    uint64_t size = std::min({left, 1 + next_ / 8, 1 + left / 8, kMaxBatch});
    // A large case is as much work as a batch.
    for (uint64_t i = 0; i < size; ++i) {
      if (plan_.is_large(share_.at(next_ + i))) size = i + 1;
    }
    running_[job] = next_;
    turn_changed_.notify_all();
    return {std::exchange(next_, next_ + size), size};
  }

  void search(int job, Backend& backend) {
    while (true) {
      const auto [first, size] = next_batch(job);
      if (size == 0) return;
      for (uint64_t position = first; position < first + size;) {
        if (plan_.is_large(share_.at(position)) || sits_out(share_.at(position))) {
          if (should_stop(0)) return;
          judge_large(job, share_.at(position), backend);
          pursue_after(job, share_.at(position++), backend);
          continue;
        }
        const std::vector<Case> cases = generate_some(position, first + size);
        const Case* last_answered = run_ahead(position, cases, backend);
        for (const Case& the_case : cases) {
          const Task& task = plan_.task_of(share_.at(position));
          if (is_costly(task, the_case)) {
            skip(topic_of(task, the_case), dtypes_of(the_case));
          } else {
            count(job, {share_.at(position), task, false, the_case},
                  task.property->check(the_case, backend), backend);
          }
          pursue_after(job, share_.at(position++), backend);
          // A crash or a hang may be among the answers that are in hand.
          if (should_stop(0) && (last_answered == nullptr || &the_case >= last_answered)) return;
        }
        // A skipped case has left its outcome behind, and another may get its address.
        backend.run_ahead({}, {});
      }
    }
  }

  void pursue_after(int job, uint64_t index, Backend& backend) {
    const size_t position = index % plan_.tasks().size();
    const Capabilities& offered = backend.capabilities();
    if (index / plan_.tasks().size() != kTurnOfAPursuit || !offered.watches_accesses ||
        options_.cases.value_or(UINT64_MAX) < plan_.default_cases() ||
        options_.selection.sizes != CaseSizes::all || !Pursuit::suits(plan_, position))
      return;
    const Task& task = plan_.task_of(index);
    Pursuit pursuit(task, options_.seed, plan_.small_cases_of(position));
    while (const FuzzCase* drawn = should_stop(0) ? nullptr : pursuit.next()) {
      const Case& the_case = drawn->the_case;
      if (is_costly(task, the_case)) continue;
      ObservedBackend observed(backend);
      count(job, {index, task, drawn->is_large, the_case, &pursuit.recording()},
            task.property->check(the_case, observed), backend);
      pursuit.learn(std::move(observed.gathered));
    }
  }

  // Large cases come together in a sweep, and a whole batch of them would take much memory.
  std::vector<Case> generate_some(uint64_t first, uint64_t end) const {
    std::vector<Case> cases;
    for (int64_t elements = 0; first < end && elements < kElementsInABatch; ++first) {
      if (plan_.is_large(share_.at(first)) || sits_out(share_.at(first))) break;
      elements += input_elements(cases.emplace_back(plan_.generate(share_.at(first))));
    }
    return cases;
  }

  const Case* run_ahead(uint64_t position, std::span<const Case> cases, Backend& backend) {
    std::vector<const Case*> ahead;
    for (const Case& the_case : cases) {
      const Task& task = plan_.task_of(share_.at(position++));
      if (task.property->begins_with_its_case() && !is_costly(task, the_case) &&
          !backend.why_unsupported(the_case))
        ahead.push_back(&the_case);
    }
    const size_t answered = backend.run_ahead(ahead, [&] { return should_stop(0); });
    return answered == 0 ? nullptr : ahead[answered - 1];
  }

  bool sits_out(uint64_t index) const {
    return options_.cases || options_.seconds ? plan_.always_sits_out(index)
                                              : plan_.sits_out(index);
  }

  static Topic paced_topic(const Task& task, const Case& the_case) {
    Topic topic = topic_of(task, the_case);
    topic.dtype = joined(dtypes_of(the_case).names());
    return topic;
  }

  void judge_large(int job, uint64_t index, Backend& backend) {
    if (sits_out(index)) return;
    const Task& task = plan_.task_of(index);
    const Case the_case = plan_.generate(index);
    if (is_costly(task, the_case)) return skip(topic_of(task, the_case), dtypes_of(the_case));
    const Cost cost = cost_of(the_case);
    const bool is_paced = !the_case.is_giant || task.has_one_shape();
    if (is_paced && pace_.would_be_too_slow(paced_topic(task, the_case), cost.load()))
      return count_too_slow(task, the_case);
    const Verdict verdict = [&] {
      if (cost.largest < kElementsOfAHugeCase) return task.property->check(the_case, backend);
      room_for_huge_cases_.acquire();
      const std::shared_ptr<void> room(nullptr, [&](void*) { room_for_huge_cases_.release(); });
      return task.property->check(the_case, backend);
    }();
    // A worker's own limit, and no bad access.
    if (verdict.failure && verdict.failure->kind == Kind::memory &&
        verdict.failure->signature == kOutOfMemory)
      return give_up(task, the_case);
    // One that watches its accesses runs only a sample of what would be slow.
    if (!verdict.failure && !verdict.unsupported && !backend.capabilities().watches_accesses)
      pace_.answered(paced_topic(task, the_case), cost.load(), verdict.seconds);
    count(job, {index, task, true, the_case}, verdict, backend);
  }

  void give_up(const Task& task, const Case& the_case) {
    pace_.gave_up(paced_topic(task, the_case), cost_of(the_case).load());
    count_too_slow(task, the_case);
  }

  void count_too_slow(const Task& task, const Case& the_case) {
    const auto type_of = [](const Input& input) {
      return type_text(blank_tensor(input.tensor.dtype(), input.dims()));
    };
    const std::scoped_lock lock(mutex_);
    ++results_.total.skipped;
    SubjectTally& tally = results_.by_subject[task.subject];
    ++tally.all.skipped;
    ++tally.strength.too_slow[the_case.inputs.empty()
                                  ? "no input"
                                  : type_of(std::ranges::max(the_case.inputs, {}, &Input::size))];
  }

  void count(int job, const NumberedCase& drawn, const Verdict& verdict, Backend& backend) {
    const auto& [index, task, is_large, the_case, recording] = drawn;
    const Topic topic = topic_of(task, the_case);
    const DTypeSet dtypes = dtypes_of(the_case);
    // The same, unless the failure is a race that is accepted, which must not hide a wrong value.
    std::optional<Verdict> behind;
    ToleratedRaces races(backend);
    const auto wait_for_turn = [&](std::unique_lock<std::mutex>& lock) {
      turn_changed_.wait(lock, [&] { return std::ranges::min(running_) == running_[job]; });
    };
    for (const Verdict* last = &verdict; last->failure; last = &*behind) {
      const Standing standing = triage_.take(drawn, *last, *last->failure, backend, wait_for_turn);
      if (standing == Standing::unrepeatable)
        return count(job, drawn, {.unsupported = kUnrepeatable}, backend);
      if (standing == Standing::too_slow) return give_up(task, the_case);
      if (standing == Standing::stalled || standing == Standing::unanswered)
        return count_delay(topic, dtypes, standing);
      if (standing != Standing::known || !races.add(*last->failure)) break;
      behind = task.property->check(the_case, backend);
    }
    const bool is_remembered =
        index < plan_.default_cases() && !is_large && recording == nullptr && verdict.has_passed();
    const uint64_t fingerprint = is_remembered ? fingerprint_of(the_case) : 0;
    Strength strength;
    if (task.property->subject != Subject::calls) strength.count(the_case, verdict);
    const std::scoped_lock lock(mutex_);
    results_.count(task.subject, dtypes, verdict, index + 1);
    results_.by_subject[task.subject].strength += strength;
    add_evidence(results_.evidence, task, the_case, behind ? *behind : verdict);
    if (is_remembered) passing_[task.subject].push_back(fingerprint);
    if (verdict.wrong_alone && verdict.wrong_alone->failure.cost_a_worker) {
      losses_.count_graph(the_case, *verdict.wrong_alone);
      has_losses_ = true;
    }
  }

  void skip(const Topic& topic, DTypeSet dtypes) {
    const std::scoped_lock lock(mutex_);
    ++results_.total.skipped;
    ++results_.by_subject[topic.subject].all.skipped;
    results_.evidence[topic] += {.tried = 1, .skipped = 1};
    for (const std::string& dtype : dtypes.names())
      results_.evidence[{topic.subject, topic.part, dtype}] += {.tried = 1, .skipped = 1};
  }

  void count_delay(const Topic& topic, DTypeSet dtypes, Standing standing) {
    skip(topic, dtypes);
    const std::scoped_lock lock(mutex_);
    Evidence& evidence = results_.evidence[topic];
    if (standing == Standing::unanswered) {
      ++evidence.unanswered;
      return;
    }
    evidence.stalled = losses_.count_stall(topic.subject);
    has_losses_ = true;
  }

  bool is_costly(const Task& task, const Case& the_case) {
    if (!has_losses_ && !triage_.has_costly_findings()) return false;
    const std::scoped_lock lock(mutex_);
    return losses_.rule_out(task, the_case, results_);
  }

  const Plan& plan_;
  const ShardCases& share_;
  const CampaignOptions& options_;
  const uint64_t cases_;
  const Clock::time_point start_;
  std::atomic<bool> abandoned_ = false;
  std::atomic<bool> has_losses_ = false;
  Pace pace_;
  std::counting_semaphore<kHugeCasesAtOnce> room_for_huge_cases_{kHugeCasesAtOnce};

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable turn_changed_;
  std::condition_variable job_finished_;
  Results results_;
  Losses losses_;
  std::map<std::string, std::vector<uint64_t>> passing_;  // By subject.

  std::vector<uint64_t> running_;  // The position of the first case in each job's batch.
  uint64_t next_ = 0;
  int finished_jobs_ = 0;
  FailureTriage triage_;  // It takes the mutex itself.
};

}  // namespace

bool may_be_a_hang(const Unanswered& wait, const CampaignOptions& options) {
  return !interrupted() &&
         (wait.is_overdue || wait.seconds > kCancellingSeconds + options.seconds.value_or(0) / 2);
}

Deadline deadline_of(const CampaignOptions& options) {
  return Deadline(options.seconds ? std::optional(*options.seconds + kCancellingSeconds)
                                  : std::nullopt);
}

bool is_time_to_stop(const CampaignOptions& options, Clock::time_point start,
                     double grace_seconds) {
  return interrupted() ||
         (options.seconds && seconds_since(start) >= *options.seconds + grace_seconds);
}

Results run_campaign(Properties properties, const BackendFactory& make_backend,
                     const CampaignOptions& options, const CampaignListener& listener) {
  std::unique_ptr<Backend> first = make_backend();
  if (listener.on_backend) listener.on_backend(*first);
  const Clock::time_point start = Clock::now();
  const Deadline deadline = deadline_of(options);
  const Plan plan(select_tasks(properties, first->capabilities(), options.selection), options.seed,
                  options.selection.sizes);
  std::optional<uint64_t> cases = options.cases;
  if (!cases && !options.seconds) cases = plan.default_cases();
  const ShardCases share(plan.tasks(), options.shard.value_or(Shard()));
  if (cases) cases = share.among(*cases);

  Results results{options.backend, first->capabilities().description, options.seed, options.strict,
                  options.selection.ops};
  results.shard = options.shard;
  const uint64_t planned = plan.default_cases() - plan.cases_sat_out();
  if (options.selection.sizes != CaseSizes::large) results.default_cases = planned;
  if (options.selection.ops.empty() && options.selection.properties.empty())
    results.unchecked = unchecked_bindings(properties, first->capabilities());
  for (size_t i = 0; i < plan.tasks().size(); ++i) {
    const Task& task = plan.task_of(share.at(i));
    results.by_subject[task.subject];
    declare(task, results.evidence);
  }
  if (listener.on_start)
    listener.on_start(results, options.cases || options.seconds || options.shard ? cases : planned);
  const double slowness = first->capabilities().slowness;
  return Campaign(plan, property_for(properties, Subject::calls), share, options,
                  cases.value_or(UINT64_MAX), start, slowness, std::move(results))
      .run(std::move(first), make_backend, listener);
}

}  // namespace tensorvet
