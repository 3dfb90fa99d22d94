#include "judge/referee/referee.hpp"

#include <algorithm>
#include <future>
#include <numeric>
#include <set>

#include "case/bodies.hpp"
#include "case/cost.hpp"
#include "judge/estimate.hpp"
#include "judge/fused.hpp"
#include "judge/referee/inexact.hpp"
#include "judge/referee/known_block.hpp"
#include "judge/typical_error.hpp"
#include "tensor/strides.hpp"

namespace tensorvet {
namespace {

// Of a giant's piece. A dearer one is left unjudged, unless it is a task's.
constexpr double kMostEffortOfAPiece = 1 << 25;

bool has_an_open_index(const Expected& expected) {
  return std::ranges::any_of(expected, [](const ReferenceTensor& it) {
    return is_signed_integer(it.dtype) && it.least_certainty() == Certainty::undetermined;
  });
}

bool is_estimated(const Expected& expected) {
  return std::ranges::any_of(
      expected, [](const ReferenceTensor& it) { return it.admitted_error.has_value(); });
}

// The earlier piece's failure stands, unless the later one's is of a worse kind.
void add_piece(Verdict& whole, Verdict piece) {
  whole.judged_elements += piece.judged_elements;
  whole.undetermined_elements += piece.undetermined_elements;
  whole.margin += piece.margin;
  whole.vacuous = whole.vacuous && piece.vacuous;
  whole.is_loose = whole.vacuous && (whole.is_loose || piece.is_loose);
  whole.is_all_coarse = whole.is_all_coarse && (piece.is_all_coarse || piece.vacuous);
  if (whole.parts.empty()) whole.parts = piece.parts;
  for (size_t i = 0; i < piece.parts.size(); ++i) {
    whole.parts[i].is_telling |= piece.parts[i].is_telling;
    whole.parts[i].is_coarse &= piece.parts[i].is_coarse;
  }
  if (!whole.excess) whole.excess = std::move(piece.excess);
  if (!piece.failure || (whole.failure && whole.failure->kind <= piece.failure->kind)) return;
  whole.failure = std::move(piece.failure);
}

// The whole is too dear to evaluate again for a reproducer, so a failure keeps its block.
void keep_wrong_block(const Strings& names, const Expected& expected, const Origins& origins,
                      Verdict& verdict) {
  for (std::optional<Failure>* each : {&verdict.failure, &verdict.excess}) {
    if (!*each) continue;
    Failure& failure = **each;
    const std::string name = failure.picture ? failure.picture->name : failure.output;
    const size_t output = std::ranges::find(names, name) - names.begin();
    if (output >= origins.size()) continue;
    if (!failure.expected) failure = std::move(failure).about(name, expected[output]);
    failure.origin = origins[output];
  }
}

// A backend that decomposes runs a fused call as its steps.
template <class Judge>
Verdict run_call(const Case& the_case, Backend& backend, const Referee& referee, Judge judge) {
  const auto judge_sample = [&](const Sample& sample) { return referee.judge(sample); };
  if (the_case.has_a_body() && backend.capabilities().decomposes)
    return run_and_judge(backend, inlined(the_case), judge, judge_sample);
  return run_and_judge(backend, the_case, judge, judge_sample);
}

bool recurs_on_fresh_inputs(const Case& the_case, Backend& backend) {
  for (uint64_t seed = 1; seed < kInputsForTypicalError; ++seed) {
    const Case fresh = with_fresh_inputs(the_case, seed);
    const Referee referee(fresh, backend);
    const Verdict verdict =
        run_call(fresh, backend, referee, std::bind_front(&Referee::judge_in_full, &referee));
    if (!verdict.has_a_defect() && !verdict.excess) return false;
  }
  return true;
}

}  // namespace

Referee::Referee(const Case& the_case, const Backend& backend)
    : case_(the_case),
      backend_(backend),
      inlined_(the_case.has_a_body() ? std::optional(inlined(the_case)) : std::nullopt),
      plain_(inlined_ ? *inlined_ : the_case),
      is_a_task_(is_of_a_task(the_case, backend)),
      pieces_(plain_),
      last_(pieces_.at(pieces_.count() - 1)) {
  if (the_case.is_giant) {
    effort_so_far += kEffortOfAGiant;
  } else if (!is_a_task_ || !is_deep(plain_)) {
    expected_ = expect_in(
        last_, [&](const Arithmetic& it) { has_free_ties_ = has_free_ties_ || it.has_free_ties; });
  }
  if (inlined_) has_free_ties_ = the_case.steps.front().body->has_free_ties;
}

Expected Referee::expect_in(const Case& piece, const Loosen& loosen) const {
  return inlined_ ? expect_fused(case_, piece, backend_, loosen)
                  : expect(piece, declared_by(backend_, loosen));
}

std::vector<Value> Referee::blocks_of(int64_t piece, const std::vector<Value>& values) const {
  std::vector<Value> blocks = values;
  for (size_t i = 0; i < blocks.size() && !is_whole(); ++i)
    blocks[i] = pieces_.block_of(piece, case_.observe[i], std::get<Tensor>(values[i]));
  return blocks;
}

Verdict Referee::judge_piece(int64_t piece, const std::vector<Value>& values,
                             Scrutiny scrutiny) const {
  const bool is_last = piece == pieces_.count() - 1 && !expected_.empty();
  const Case earlier = is_last ? Case() : pieces_.at(piece);
  const ExpectWith expect_with = [&](const Loosen& loosen) {
    return expect_in(is_last ? last_ : earlier, loosen);
  };
  const std::vector<Value> blocks = blocks_of(piece, values);
  Origins origins;
  for (size_t i = 0; i < blocks.size() && !is_whole(); ++i)
    origins.push_back(pieces_.origin(piece, case_.observe[i], std::get<Tensor>(blocks[i]).rank()));
  const Expected own = is_last || has_free_ties_ ? Expected() : expect_with({});
  const Expected& expected = is_last ? expected_ : own;
  Verdict verdict;
  if (!has_free_ties_) verdict = compare_outputs(case_, expected, blocks, expect_with, origins);
  // A kernel's index with no one right answer must still be one that could be chosen.
  if (has_free_ties_ || (!verdict.failure && inlined_ && has_an_open_index(expected)))
    verdict = compare_with_free_ties(case_, blocks, expect_with, origins);
  // That takes further evaluations, so one piece will do, unless the estimate has made them.
  if (scrutiny == Scrutiny::in_full && !verdict.failure && !verdict.unsupported &&
      (is_last || is_estimated(expected)))
    judge_typical_error(is_last ? last_ : earlier, expected, blocks, expect_with, verdict);
  keep_wrong_block(case_.observe, expected, origins, verdict);
  return verdict;
}

Verdict Referee::judge(const std::vector<Value>& values, int threads) const {
  return judge_pieces(values, Scrutiny::elements, threads);
}

Verdict Referee::judge_in_full(const std::vector<Value>& values) const {
  return judge_pieces(values, Scrutiny::in_full, 1);
}

Verdict Referee::judge_pieces(const std::vector<Value>& values, Scrutiny scrutiny,
                              int threads) const {
  if (is_whole()) return judge_piece(0, values, scrutiny);
  const CaseTypes types(plain_, Knowledge::full);
  for (size_t i = 0; i < values.size(); ++i) {
    const TensorType& type = types.of(case_.observe[i]);
    auto failure = compare_type(case_.observe[i], type.dtype, type.shape.extents(), values[i]);
    if (!failure) continue;
    // Only the whole says whether a convention allows that shape or that refusal.
    try {
      const ExpectWith expect_with = std::bind_front(&Referee::expect_in, this, std::cref(plain_));
      return compare_outputs(case_, expect_with({}), values, expect_with);
    } catch (const Error&) {
      return {std::move(failure)};
    }
  }
  const Dims sample = pieces_.sample(case_.variant);
  Verdict whole{
      .vacuous = true, .is_all_coarse = true, .is_sampled = std::ssize(sample) < pieces_.count()};
  for (size_t first = 0; first < sample.size() && !whole.has_a_defect(); first += threads) {
    std::vector<std::future<Verdict>> verdicts;
    for (size_t i = first; i < std::min(first + threads, sample.size()); ++i) {
      verdicts.push_back(std::async(i == first ? std::launch::deferred : std::launch::async,
                                    &Referee::judge_piece, this, sample[i], std::cref(values),
                                    scrutiny));
    }
    for (std::future<Verdict>& verdict : verdicts) {
      if (Verdict piece = verdict.get(); !whole.has_a_defect()) add_piece(whole, std::move(piece));
    }
  }
  return whole;
}

// The first and the last, and others spread evenly between them.
Dims Referee::pieces_with(const Sample& sample) const {
  const CaseTypes types(plain_, Knowledge::full);
  std::set<int64_t> all;
  for (size_t i = 0; i < sample.results.size(); ++i) {
    const std::string& name = case_.observe[i];
    const KnownElements& known = sample.results[i];
    for (size_t k = 0; k < known.begins.size(); ++k) {
      const int64_t last = known.lengths[k] - 1;
      for (const int64_t position : {int64_t{0}, last / 2, last})
        all.insert(
            pieces_.piece_with(name, types.of(name).shape.extents(), known.begins[k] + position));
    }
  }
  const Dims listed(all.begin(), all.end());
  const int64_t count = std::min(std::ssize(listed), pieces_.affordable());
  Dims chosen;
  for (int64_t i = 0; i < count; ++i)
    chosen.push_back(listed[i * (std::ssize(listed) - 1) / std::max<int64_t>(count - 1, 1)]);
  return chosen;
}

bool Referee::is_too_dear(const Case& piece) const {
  return case_.is_giant && (std::ranges::any_of(piece.inputs, &Input::is_a_pattern) ||
                            (!is_a_task_ && cost_of(piece).effort() > kMostEffortOfAPiece));
}

// Any long stretch of a pattern has about the same sum and the same maximum. So a reduction that
// reads the wrong one may give the right result.
std::optional<Failure> Referee::unread_input(int64_t piece, const Sample& sample) const {
  for (const auto& [name, reach] : sample.reach) {
    const Input* input = case_.find_input(name);
    if (input == nullptr || !input->is_a_pattern()) continue;
    const int64_t width = size_of(input->tensor.dtype());
    const Dims corner = pieces_.origin(piece, name, std::ssize(input->dims()));
    const Dims strides = row_major_strides(input->dims());
    const int64_t first =
        std::inner_product(corner.begin(), corner.end(), strides.begin(), int64_t{0});
    if (std::cmp_less(first * width, reach)) continue;
    if (const auto wrap = describe_wrap(reach, input->size() * width, width, sample.blocks_run)) {
      return Failure{Kind::memory,
                     formatted("{} gives results for {}{} and on, which it never reads: {}",
                               case_.steps.front().op, name, bracketed(corner), *wrap),
                     "an unread input"};
    }
  }
  return std::nullopt;
}

Verdict Referee::judge_known(int64_t piece, const Sample& sample) const {
  const Case part = pieces_.at(piece);
  if (is_too_dear(part)) return {.vacuous = true};
  const CaseTypes types(plain_, Knowledge::full);
  Expected expected = expect_in(part, {});
  std::vector<KnownBlock> blocks;
  std::vector<Value> values;
  Origins origins;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Dims& dims = types.of(case_.observe[i]).shape.extents();
    origins.push_back(pieces_.origin(piece, case_.observe[i], std::ssize(dims)));
    values.emplace_back(
        blocks.emplace_back(sample.results[i], dims, origins[i], expected[i]).values());
  }
  const auto excused = [&](Expected all) {
    for (size_t i = 0; i < all.size(); ++i) blocks[i].excuse_in(all[i]);
    return all;
  };
  const ExpectWith expect_with = [&](const Loosen& loosen) {
    return excused(expect_in(part, loosen));
  };
  expected = excused(std::move(expected));
  Verdict verdict = compare_outputs(case_, expected, values, expect_with, origins);
  if (!verdict.failure && (verdict.is_all_coarse || is_estimated(expected)))
    judge_typical_error(part, expected, values, expect_with, verdict);
  if (!verdict.has_a_defect() && verdict.judged_elements > 0) {
    if (auto failure = unread_input(piece, sample)) verdict.failure = std::move(failure);
  }
  for (const KnownBlock& block : blocks) verdict.undetermined_elements -= block.unknown();
  keep_wrong_block(case_.observe, expected, origins, verdict);
  return verdict;
}

// A choice among ties can be followed only if all of it is known.
Verdict Referee::judge(const Sample& sample) const {
  Verdict whole{.vacuous = true, .is_all_coarse = true, .is_sampled = true};
  for (const int64_t piece : has_free_ties_ ? Dims() : pieces_with(sample)) {
    if (!whole.has_a_defect()) add_piece(whole, judge_known(piece, sample));
  }
  if (whole.judged_elements == 0)
    whole.undetermined_elements = std::max<uint64_t>(whole.undetermined_elements, 1);
  return whole;
}

bool Referee::admits(const std::vector<Value>& values, const Loosen& loosen) const {
  if (!is_whole() || values.empty()) return false;
  Expected loosened = expect_in(last_, loosen);
  const ExpectWith expect_with = [&](const Loosen&) { return loosened; };
  return !compare_outputs(case_, loosened, values, expect_with).has_a_defect();
}

std::pair<Expected, Origins> Referee::last_blocks() const {
  if (has_free_ties_ || is_too_dear(last_)) return {};
  Expected blocks = expected_.empty() ? expect_in(last_, {}) : expected_;
  Origins origins;
  for (size_t i = 0; i < blocks.size(); ++i)
    origins.push_back(
        pieces_.origin(pieces_.count() - 1, case_.observe[i], std::ssize(blocks[i].dims)));
  return {std::move(blocks), std::move(origins)};
}

std::vector<Tensor> Referee::results() const {
  std::vector<Tensor> results;
  if (is_whole()) {
    std::ranges::transform(expected_, std::back_inserter(results), rounded);
    return results;
  }
  const CaseTypes types(plain_, Knowledge::full);
  for (const std::string& name : case_.observe)
    results.emplace_back(types.of(name).dtype, types.of(name).shape.extents());
  for (int64_t piece = 0; piece < pieces_.count(); ++piece) {
    const Expected expected =
        expect_in(pieces_.at(piece), [](Arithmetic& it) { it.values_only = true; });
    for (size_t i = 0; i < results.size(); ++i)
      pieces_.block_of(piece, case_.observe[i], results[i]).assign(rounded(expected[i]));
  }
  return results;
}

Verdict judge_case(const Case& the_case, Backend& backend, const FurtherCheck& further) {
  const Referee referee(the_case, backend);
  std::vector<Value> wrong_values;
  Verdict verdict = run_call(the_case, backend, referee, [&](const std::vector<Value>& values) {
    Verdict judged = referee.judge_in_full(values);
    if (judged.has_a_defect()) wrong_values = values;
    if (judged.failure || judged.unsupported) return judged;
    if (further && referee.is_whole()) judged.failure = further(referee.expected(), values);
    return judged;
  });
  if (verdict.excess && !verdict.has_a_defect() && recurs_on_fresh_inputs(the_case, backend))
    verdict.failure = std::move(verdict.excess);
  if (verdict.failure && backend.capabilities().watches_accesses) {
    name_the_instruction(*verdict.failure, verdict.inexact, [&](const Loosen& loosen) {
      return referee.admits(wrong_values, loosen);
    });
  } else if (verdict.failure && the_case.has_a_body() && is_deep(inlined(the_case))) {
    verdict.failure->diagnosis.clear();  // There a looser arithmetic admits any slight fault.
  }
  return verdict;
}

}  // namespace tensorvet
