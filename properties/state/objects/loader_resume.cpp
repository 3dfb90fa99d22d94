#include <algorithm>

#include "properties/registry.hpp"
#include "properties/state/objects/interruptions.hpp"
#include "properties/state/round_trip.hpp"
#include "state/objects/objects.hpp"

namespace tensorvet {
namespace {

// Of one less than the count. The batches' size is not known, and may be some hundreds.
constexpr std::array<Band, 4> kRecordBands{
    {{0, 11, 50}, {12, 70, 35}, {71, 300, 12}, {1000, 1100, 2}}};

constexpr const char* kLastBatch = "the last batch";
constexpr const char* kEnd = "the end";
constexpr int64_t kMostBatchesRead = 20'000;

void draw_batches(Choices& choices, Case& the_case, bool to_the_end) {
  const size_t kind = to_the_end ? 2 : choices.weighted("how far", {5, 2, 3});
  const Attributes attributes = kind == 0 ? Attributes{{"count", choices.between("batches", 1, 6)}}
                                          : Attributes{{"until", kind == 1 ? kLastBatch : kEnd}};
  add_observed_step(
      the_case,
      {"NextBatches", attributes, {kObject}, {formatted("batches{}", the_case.steps.size())}});
}

Case draw_loading(Choices& choices, const Domain& domain) {
  const auto records =
      static_cast<int64_t>(1 + choices.banded("records", kRecordBands, kRecordBands.back().high));
  Attributes attributes{{"records", choices.chance("empty", 3) ? 0 : records}};
  if (domain.binding.empty()) attributes.set("batch_size", choices.between("batch size", 1, 8));
  Case the_case;
  add_observed_step(the_case, draw_creation(choices, domain, {"CreateLoader", attributes}));
  for (size_t left = 1 + choices.weighted("interruptions", {5, 3, 1}); left > 0; --left) {
    for (size_t reads = std::array{1, 2, 3, 0}[choices.weighted("reads", {4, 4, 2, 1})]; reads > 0;
         --reads)
      draw_batches(choices, the_case, false);
    draw_interruption(choices, the_case);
  }
  // The rest of its epoch, and the next, whose order may depend on what was saved.
  draw_batches(choices, the_case, true);
  draw_batches(choices, the_case, true);
  return the_case;
}

bool is_an_end(const std::string& batch) { return batch == kEndOfAnEpoch; }

// As far as the case can get, even if each record is a batch.
Case read_straight_through(const Case& the_case) {
  const int64_t records = std::clamp<int64_t>(the_case.steps.front().attributes.integer("records"),
                                              0, kMostBatchesRead);
  int64_t count = 1;
  int64_t epochs = 1;
  for (const Step& step : the_case.steps) {
    if (step.op != "NextBatches") continue;
    const bool is_counted = !step.attributes.has("until");
    const int64_t batches =
        is_counted ? std::min(integer_at_least(step.attributes, "count", 0), kMostBatchesRead)
                   : records + 1;
    count = std::min(count + batches, kMostBatchesRead);
    epochs += is_counted ? (batches + 1) / 2 : 1;
  }
  return with_steps(
      the_case, {the_case.steps.front(),
                 {"NextBatches", {{"count", count}, {"epochs", epochs}}, {kObject}, {"batches"}}});
}

// Only the uninterrupted run knows where an epoch ends.
Case with_counts(const Case& the_case, const Strings& batches) {
  std::vector<Step> steps = the_case.steps;
  auto next = batches.begin();
  for (Step& step : steps) {
    if (step.op != "NextBatches") continue;
    int64_t count = std::find_if(next, batches.end(), is_an_end) - next;
    if (!step.attributes.has("until")) {
      count = step.attributes.integer("count");
    } else if (step.attributes.get<std::string>("until") != kLastBatch) {
      ++count;
    }
    count = std::min(count, batches.end() - next);
    next += count;
    step.attributes = {{"count", count}};
  }
  return with_steps(the_case, std::move(steps));
}

// A state may not tell the last batch of an epoch from its end. A loader then has to choose.
Verdict compare_batches(const Case& interrupted, const Observations& straight,
                        const Observations& given) {
  const Strings expected = lines_of(straight.at("batches"));
  Verdict verdict{.vacuous = true};
  const auto note = [&](const char* summary) {
    verdict.failure = {Kind::convention, summary, summary};
  };
  size_t at = 0;
  size_t epoch = 0;
  size_t begun_at = 0;
  bool was_interrupted = false;
  bool has_just_resumed = false;
  const auto advance = [&] {
    if (!is_an_end(expected[at++])) return;
    ++epoch;
    begun_at = at;
  };
  for (const Step& step : interrupted.steps) {
    was_interrupted = was_interrupted || is_an_interruption(step);
    has_just_resumed = has_just_resumed || step.op == "Resume";
    for (const std::string& batch : lines_of(given.at(step.outputs.front()))) {
      if (std::exchange(has_just_resumed, false) && at < expected.size() && batch != expected[at]) {
        if (is_an_end(batch) && at == begun_at && at > 0) {
          note("resumed after the end of an epoch, it first gives an epoch with no batch");
          continue;
        }
        if (is_an_end(expected[at])) {
          note(
              "resumed after the last batch of an epoch, it begins the next without ending that "
              "one");
          advance();
        }
      }
      if (at == expected.size()) return verdict;
      if (batch != expected[at]) {
        return Verdict::failed(
            Kind::state,
            formatted("batch {} of epoch {} is {}, and without the interruption {}", at - begun_at,
                      epoch, shown_value(batch), shown_value(expected[at])));
      }
      // A batch of a kind that is opaque to the backend would look like any other.
      if (was_interrupted && !is_an_end(batch) && batch != expected.front())
        verdict.vacuous = false;
      advance();
    }
  }
  return verdict;
}

Verdict check_loader(const Case& the_case, Backend& backend) {
  require_a_history(the_case, "CreateLoader", "NextBatches");
  const auto interrupted = [&](const Observations& straight) {
    return with_counts(the_case, lines_of(straight.at("batches")));
  };
  return judge_interruptions({read_straight_through(the_case), interrupted, compare_batches},
                             backend);
}

}  // namespace

Property loader_resume() {
  return {.name = "loader_resume",
          .claim = "any data loader resumes with the batches that it would have given",
          .subject = Subject::state,
          .hooks = "CreateLoader NextBatches TakeCheckpoint Resume DescribeState",
          .draw = draw_loading,
          .check = check_loader};
}

}  // namespace tensorvet
