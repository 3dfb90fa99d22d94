#include "search/campaign/failure_triage.hpp"

#include <algorithm>

#include "triage/investigate.hpp"

namespace tensorvet {
namespace {

constexpr size_t kMostRelapses = 50;

// Each takes a new worker to show that no operator is to blame. Later ones are taken on trust.
constexpr uint64_t kExaminedAftermaths = 5;

}  // namespace

FailureTriage::Standing FailureTriage::take(const NumberedCase& drawn, const Verdict& verdict,
                                            const Failure& failure, Backend& backend,
                                            const WaitForTurn& wait_for_turn) {
  const auto& [index, task, is_large, the_case, pursued] = drawn;
  const Symptom symptom{Cause::of(the_case, failure), dtypes_of(the_case),
                        static_cast<size_t>(task.property - plan_.tasks().front().property)};
  const std::optional<Relapse> relapse = relapse_of(task, the_case, failure, backend);
  std::unique_lock lock(mutex_);
  if (const auto standing = count_in_a_bucket(symptom, index, relapse)) return *standing;
  wait_for_turn(lock);
  if (const auto standing = count_in_a_bucket(symptom, index, relapse)) return *standing;
  std::vector<Cause> others;
  for (const Buckets::Bucket& earlier : buckets_.buckets) {
    const Cause& cause = earlier.symptom.cause;
    if (!cause.plain_conditions.within(symptom.cause.plain_conditions) &&
        !cause.covers(symptom.cause))
      others.push_back(cause);
  }
  lock.unlock();

  const Finding unshrunk = Finding::of(the_case, verdict, options_.backend);
  std::optional<Finding> finding = unshrunk;
  try {
    Recording recording = pursued == nullptr ? Recording() : *pursued;
    if (pursued == nullptr) plan_.generate(index, &recording);
    finding = investigate(task.source_of(the_case, is_large, backend), recording, unshrunk, others,
                          should_stop_);
    // A backend that is only slow answers the shrunk case, once it has its full time for that.
    const bool may_be_slow = failure.kind == Kind::hang && is_large;
    const bool is_of_calls = (the_case.is_a_sequence || the_case.steps.size() == 1) &&
                             task.property->subject != Subject::state && the_case.refusal.empty();
    const History history{
        {sequences_.check, backend},
        sequences_.name,
        [&] { return plan_.calls_before(drawn.index, subject_of(drawn.the_case)); },
        should_stop_};
    if (needs_confirming(*finding)) {
      finding = confirmed(*finding, may_be_slow ? *finding : unshrunk,
                          {task.property->check, backend}, is_of_calls ? &history : nullptr);
    }
    if (!finding && may_be_slow) return Standing::too_slow;
  } catch (const Interrupted&) {
    // Any other failure was seen for what it is, and is reported as far as it was shrunk.
    if (failure.kind == Kind::hang) return Standing::unanswered;
  }
  if (!finding) return Standing::stalled;
  // Two runs of an object with no fixed seed may have agreed by chance.
  if (binding_of(the_case) != nullptr && failure.kind == Kind::state && !finding->repeats)
    return Standing::unrepeatable;
  if (relapse) finding->relapses.push_back(*relapse);
  return begin_bucket(std::move(*finding), symptom, index);
}

bool FailureTriage::is_known(const Finding& finding) const {
  return options_.known != nullptr && options_.known->has(finding);
}

// A new worker is dear, and is spent only on what would fail the run for the first time.
bool FailureTriage::needs_confirming(const Finding& finding) {
  if (finding.failure.kind == Kind::hang) return true;
  const std::scoped_lock lock(mutex_);
  return results_.fails(finding) && !is_known(finding) &&
         std::ranges::count(results_.findings, finding.key(), &Finding::key) == 0;
}

std::optional<Relapse> FailureTriage::relapse_of(const Task& task, const Case& the_case,
                                                 const Failure& failure, Backend& backend) const {
  if (options_.known == nullptr || options_.known->entries().empty() ||
      failure.kind == Kind::convention)
    return std::nullopt;
  const uint64_t fingerprint = fingerprint_of(the_case);
  if (!options_.known->saw_pass(fingerprint) ||
      !always_repeats({task.property->check, backend}, the_case, failure))
    return std::nullopt;
  return Relapse{fingerprint, std::make_shared<Case>(the_case), failure.summary};
}

FailureTriage::Standing FailureTriage::begin_bucket(Finding finding, const Symptom& symptom,
                                                    uint64_t index) {
  const Task& task = plan_.task_of(index);
  finding.subject = task.subject;
  finding.seen_in = finding.seen_in | symptom.dtypes;
  finding.property_rank = symptom.property_rank;
  Symptom general{finding.cause, finding.seen_in, symptom.property_rank};
  general.cause.edge_conditions.add(Conditions::kEmpty,
                                    symptom.cause.edge_conditions.has(Conditions::kEmpty));
  // Any later call may be spoilt by those before it, as this one was.
  if (finding.the_case.is_a_sequence && !task.property->draws_sequences())
    general.cause.edge_conditions = {};
  const Standing standing = is_known(finding) ? Standing::known : Standing::reported;

  const std::scoped_lock lock(mutex_);
  if (finding.failure.cost_a_worker) has_costly_findings_ = true;
  if (finding.cause.signature == kAftermath && ++aftermaths_ > kExaminedAftermaths)
    general = symptom;
  buckets_.begin({std::move(general), std::move(finding)}, {symptom, index + 1}, results_.findings);
  return standings_.emplace_back(standing);
}

std::optional<FailureTriage::Standing> FailureTriage::count_in_a_bucket(
    const Symptom& symptom, uint64_t index, const std::optional<Relapse>& relapse) {
  Buckets::Bucket* bucket = buckets_.count({symptom, index + 1}, results_.findings);
  if (bucket == nullptr) return std::nullopt;
  if (Finding& finding = results_.findings[bucket->place];
      relapse && finding.relapses.size() < kMostRelapses) {
    finding.relapses.push_back(*relapse);
    bucket->finding.relapses.push_back(*relapse);
  }
  return standings_[bucket - buckets_.buckets.data()];
}

}  // namespace tensorvet
