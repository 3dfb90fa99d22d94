#include "judge/referee.hpp"

#include <algorithm>
#include <future>

#include "case/bodies.hpp"
#include "judge/fused.hpp"
#include "judge/typical_error.hpp"

namespace tensorvet {
namespace {

bool is_wrong(const Verdict& verdict) {
  return verdict.failure && verdict.failure->kind != Kind::convention;
}

bool has_an_open_index(const Expected& expected) {
  return std::ranges::any_of(expected, [](const ReferenceTensor& it) {
    return is_signed_integer(it.dtype) && it.least_certainty() == Certainty::undetermined;
  });
}

// The earlier piece's failure stands, unless the later one's is of a worse kind.
void add_piece(Verdict& whole, Verdict piece) {
  whole.judged_elements += piece.judged_elements;
  whole.undetermined_elements += piece.undetermined_elements;
  whole.margin += piece.margin;
  whole.vacuous = whole.vacuous && piece.vacuous;
  whole.is_loose = whole.vacuous && (whole.is_loose || piece.is_loose);
  if (whole.parts.empty()) whole.parts = piece.parts;
  for (size_t i = 0; i < piece.parts.size(); ++i)
    whole.parts[i].is_telling |= piece.parts[i].is_telling;
  if (!piece.failure || (whole.failure && whole.failure->kind <= piece.failure->kind)) return;
  whole.failure = std::move(piece.failure);
  // These are of the block, and a reproducer needs the whole.
  whole.failure->expected.reset();
  whole.failure->others.reset();
}

// A backend that decomposes runs a fused call as its steps.
template <class Judge>
Verdict run_call(const Case& the_case, Backend& backend, Judge judge) {
  if (the_case.has_a_body() && backend.capabilities().decomposes)
    return run_and_judge(backend, inlined(the_case), judge);
  return run_and_judge(backend, the_case, judge);
}

bool recurs_on_fresh_inputs(const Case& the_case, Backend& backend) {
  for (uint64_t seed = 1; seed < kInputsForTypicalError; ++seed) {
    const Case fresh = with_fresh_inputs(the_case, seed);
    const Referee referee(fresh, backend);
    const Verdict verdict = run_call(fresh, backend, [&](const std::vector<Value>& values) {
      const Verdict of_elements = referee.judge(values);
      return is_wrong(of_elements) ? of_elements : Verdict{referee.judge_typical_error(values)};
    });
    if (!is_wrong(verdict)) return false;
  }
  return true;
}

}  // namespace

Referee::Referee(const Case& the_case, const Backend& backend)
    : case_(the_case),
      backend_(backend),
      inlined_(the_case.has_a_body() ? std::optional(inlined(the_case)) : std::nullopt),
      plain_(inlined_ ? *inlined_ : the_case),
      pieces_(plain_),
      last_(pieces_.at(pieces_.count() - 1)) {
  expected_ = expect_in(
      last_, [&](const Arithmetic& it) { has_free_ties_ = has_free_ties_ || it.has_free_ties; });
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

Verdict Referee::judge_piece(int64_t piece, const std::vector<Value>& values) const {
  const bool is_last = piece == pieces_.count() - 1;
  const Case earlier = is_last ? Case() : pieces_.at(piece);
  const ExpectWith expect_with = [&](const Loosen& loosen) {
    return expect_in(is_last ? last_ : earlier, loosen);
  };
  const std::vector<Value> blocks = blocks_of(piece, values);
  Origins origins;
  for (size_t i = 0; i < blocks.size() && !is_whole(); ++i)
    origins.push_back(pieces_.origin(piece, case_.observe[i], std::get<Tensor>(blocks[i]).rank()));
  if (!has_free_ties_) {
    const Expected own = is_last ? Expected() : expect_with({});
    const Expected& expected = is_last ? expected_ : own;
    Verdict verdict = compare_outputs(case_, expected, blocks, expect_with, origins);
    // A kernel's index with no one right answer must still be one that could be chosen.
    if (verdict.failure || !inlined_ || !has_an_open_index(expected)) return verdict;
  }
  return compare_with_free_ties(case_, blocks, expect_with, origins);
}

Verdict Referee::judge(const std::vector<Value>& values, int threads) const {
  if (is_whole()) return judge_piece(0, values);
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
  Verdict whole{.vacuous = true, .is_sampled = std::ssize(sample) < pieces_.count()};
  for (size_t first = 0; first < sample.size() && !is_wrong(whole); first += threads) {
    std::vector<std::future<Verdict>> verdicts;
    for (size_t i = first; i < std::min(first + threads, sample.size()); ++i) {
      verdicts.push_back(std::async(i == first ? std::launch::deferred : std::launch::async,
                                    &Referee::judge_piece, this, sample[i], std::cref(values)));
    }
    for (std::future<Verdict>& verdict : verdicts) {
      if (Verdict piece = verdict.get(); !is_wrong(whole)) add_piece(whole, std::move(piece));
    }
  }
  return whole;
}

std::optional<Failure> Referee::judge_typical_error(const std::vector<Value>& values) const {
  if (!has_enough_elements(expected_) || !has_dense_inputs(last_)) return std::nullopt;
  return excess_of_typical_error(case_.observe, expected_, blocks_of(pieces_.count() - 1, values),
                                 std::bind_front(&Referee::expect_in, this, std::cref(last_)));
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
  std::optional<Failure> excess;
  Verdict verdict = run_call(the_case, backend, [&](const std::vector<Value>& values) {
    Verdict judged = referee.judge(values);
    if (judged.failure || judged.unsupported) return judged;
    if (further && referee.is_whole()) judged.failure = further(referee.expected(), values);
    if (!judged.failure) excess = referee.judge_typical_error(values);
    return judged;
  });
  if (excess && recurs_on_fresh_inputs(the_case, backend)) verdict.failure = std::move(excess);
  return verdict;
}

}  // namespace tensorvet
