#include "triage/history.hpp"

#include <bit>

#include "case/cost.hpp"
#include "case/expect.hpp"
#include "case/sequence.hpp"
#include "triage/reduce.hpp"

namespace tensorvet {
namespace {

// Each takes a new worker, which may take seconds to start.
constexpr int kTrialsOfAHistory = 24;

void add_calls(const Case& the_case, std::vector<Case>& calls) {
  for (size_t i = 0; i < the_case.steps.size(); ++i) calls.push_back(call_in(the_case, i));
}

class HistorySearch {
 public:
  HistorySearch(const Finding& found, const History& history) : found_(found), history_(history) {}

  // Whether it fails at its first run.
  bool shows(Case sequence) {
    sequence.property = history_.property;
    if (history_.oracle.backend.why_unsupported(sequence)) return false;
    history_.oracle.backend.start_afresh();
    Verdict verdict = history_.oracle(sequence);
    if (verdict.wrong_alone) verdict.failure = verdict.wrong_alone->failure;
    if (!fails_alike(verdict.failure, found_.failure)) return false;
    best = Finding::of(std::move(sequence), verdict, found_.backend);
    return true;
  }

  void reduce(const Case& sequence) {
    int trials = kTrialsOfAHistory;
    CaseReducer reducer(sequence, [&](const Case& candidate) {
      if (trials == 0 || history_.should_stop()) return Trial::stop;
      validate_structure(candidate);
      for (size_t i = 0; i < candidate.steps.size(); ++i)
        const CaseTypes valid(call_in(candidate, i), Knowledge::full);
      --trials;
      return shows(candidate) ? Trial::still_fails : Trial::does_not;
    });
    // The last call is nearly always the one that fails, so it is tried last.
    for (size_t length = std::bit_floor(sequence.steps.size()); length > 0; length /= 2) {
      for (size_t first = 0; first + 1 < reducer.best().steps.size();) {
        Case rest = reducer.best();
        const size_t end = std::min(first + length, rest.steps.size() - 1);
        rest.steps.erase(rest.steps.begin() + static_cast<ptrdiff_t>(first),
                         rest.steps.begin() + static_cast<ptrdiff_t>(end));
        if (!reducer.attempt([&] { return with_remaining_calls(rest); })) first = end;
      }
    }
    reducer.drop_steps(1, with_remaining_calls);
    // Neither would keep to what a kernel's spec declares.
    if (sequence.has_a_body()) return;
    reducer.cut_axes();
    reducer.round_values();
  }

  std::optional<Finding> best;

 private:
  const Finding& found_;
  const History& history_;
};

}  // namespace

std::optional<Finding> with_its_history(const Finding& shrunk, const Finding& unshrunk,
                                        const History& history) {
  if (unshrunk.the_case.is_giant ||
      input_elements(unshrunk.the_case) > kMostElementsOfARepeatedCall)
    return std::nullopt;
  HistorySearch search(unshrunk, history);
  const auto shows_after = [&](std::span<const Case> earlier, const Case& last) {
    std::vector<Case> calls;
    for (const Case& each : earlier) add_calls(each, calls);
    add_calls(last, calls);
    return search.shows(sequence_of(calls));
  };
  const Case& found = unshrunk.the_case;
  const Case halved = with_data_changed(shrunk.the_case, [](double x) { return x / 2; });
  if (shows_after({&halved, 1}, shrunk.the_case) && !found.is_a_sequence) return search.best;
  if (!search.best && !(found.is_a_sequence && search.shows(found)) &&
      !shows_after({&found, 1}, found)) {
    // One call that is declined spoils a sequence, so the shorter ones come first.
    const std::vector<Case> earlier = history.earlier_cases();
    for (size_t count = 0; count < earlier.size() && !search.best;) {
      count = std::min(8 * count + 4, earlier.size());
      shows_after(std::span(earlier).last(count), found);
    }
  }
  if (search.best) search.reduce(Case(search.best->the_case));
  return search.best;
}

}  // namespace tensorvet
