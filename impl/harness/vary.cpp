#include "harness/vary.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

constexpr uint64_t kVariedOptions = 15;  // Enough for every dtype and every fill.
constexpr size_t kVariedAnswers = 4;     // To each question.
constexpr int kVariationEffort = 200;

class Variations {
 public:
  Variations(const Lane& lane, const Recording& shrunk, Backend& backend,
             const std::function<bool()>& should_stop, Finding& finding)
      : lane_(lane),
        shrunk_(shrunk),
        backend_(backend),
        should_stop_(should_stop),
        finding_(finding) {}

  void try_dtypes() {
    const auto track = std::ranges::find(shrunk_, Label{"dtype"}, &Track::label) - shrunk_.begin();
    if (track == std::ssize(shrunk_)) return;
    for (uint64_t option = 0; option < kVariedOptions; ++option) {
      const Case varied = with_answer(track, 0, option);
      const DTypeSet dtypes = dtypes_of(varied);
      const DTypeSet tried = finding_.seen_in | finding_.passes_in;
      if ((tried | dtypes) == tried) continue;
      if (should_stop_()) return;
      const Verdict verdict = lane_.property->check(varied, backend_);
      DTypeSet& tally = fails_alike(verdict) ? finding_.seen_in : finding_.passes_in;
      if (!verdict.unsupported) tally = tally | dtypes;
    }
    finding_.tried_dtypes = true;
  }

  void try_details() {
    Traits& needed = finding_.needed_details;
    finding_.cause.details = Traits::details_of(finding_.the_case);
    finding_.cause.details.drop_accidents_of_size();
    needed = finding_.cause.details;
    // What even the simplest case has explains nothing.
    const Traits simplest = Traits::details_of(generate({}));
    for (const std::string& name : simplest.names()) needed.remove(name);
    for (size_t track = 0; track < shrunk_.size(); ++track) {
      if (shrunk_[track].label.name == "dtype") continue;
      for (size_t i = 0; i < std::min(shrunk_[track].answers.size(), kVariedAnswers); ++i) {
        for (uint64_t option = 0; option < kVariedOptions && !needed.names().empty(); ++option)
          try_without_a_detail(with_answer(track, i, option));
      }
    }
    needed.drop_implied(finding_.cause.traits);
    // Kernels for these are often code of their own, or float32's behind a cast.
    const DTypeSet own = dtypes_of(finding_.the_case);
    if (!finding_.passes_in.contains(DType::float32) || own.members().size() != 1) return;
    needed.add("a 16-bit float", !(own & DTypeSet{DType::float16, DType::bfloat16}).empty());
    needed.add("a 64-bit float", own.contains(DType::float64));
  }

 private:
  Case generate(const Recording& recording) const {
    RecordedChoices choices(recording);
    return lane_.generate(choices);
  }

  Case with_answer(size_t track, size_t position, uint64_t answer) const {
    Recording recording = shrunk_;
    recording[track].answers[position] = answer;
    return generate(recording);
  }

  bool fails_alike(const Verdict& verdict) const {
    return verdict.failure &&
           is_same_or_worse(*verdict.failure, finding_.failure.kind, finding_.failure.signature);
  }

  // Another trait could bring in another defect.
  void try_without_a_detail(const Case& varied) {
    const Traits details = Traits::details_of(varied);
    if (finding_.needed_details.within(details) ||
        !Traits::of(varied).within(finding_.cause.traits))
      return;
    if (effort_-- <= 0 || should_stop_() || !fails_alike(lane_.property->check(varied, backend_)))
      return;
    for (const std::string& name : finding_.cause.details.names()) {
      if (!details.has(name)) finding_.needed_details.remove(name);
    }
  }

  const Lane& lane_;
  const Recording& shrunk_;
  Backend& backend_;
  const std::function<bool()>& should_stop_;
  Finding& finding_;
  int effort_ = kVariationEffort;
};

}  // namespace

void vary(const Lane& lane, const Recording& shrunk, Backend& backend,
          const std::function<bool()>& should_stop, Finding& finding) {
  // A graph is told from others by its operators, and a state by its steps.
  const Property::Subject subject = lane.property->subject;
  if (subject != Property::Subject::operators && subject != Property::Subject::gradients) return;
  // After a crash, each variation that fails would cost a new worker.
  if (finding.failure.cost_a_worker) return;
  Variations variations(lane, shrunk, backend, should_stop, finding);
  variations.try_dtypes();
  if (finding.cause.has_sharp_edges() && !finding.cause.traits.has(Traits::kEmpty))
    variations.try_details();
}

}  // namespace tensorvet
