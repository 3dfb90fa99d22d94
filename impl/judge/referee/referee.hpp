#pragma once

#include "case/pieces.hpp"
#include "judge/judge.hpp"

namespace tensorvet {

// Judges a backend's values for one case of operators or of a fused kernel, piece by piece.
class Referee {
 public:
  // Throws if the reference refuses the case, which a backend should then never see. Both
  // arguments must outlive it.
  Referee(const Case& the_case, const Backend& backend);
  Referee(const Referee&) = delete;
  Referee& operator=(const Referee&) = delete;

  // Each element against its bound.
  Verdict judge(const std::vector<Value>& values, int threads = 1) const;

  // That, and their typical error.
  Verdict judge_in_full(const std::vector<Value>& values) const;

  // The same for those that are known, in as many pieces as can be afforded.
  Verdict judge(const Sample& sample) const;

  // Whether a whole case would pass if the backend declared that.
  bool admits(const std::vector<Value>& values, const Loosen& loosen) const;

  // Of the last piece, which for most cases is all of it. Empty for a giant, and for a task's deep
  // network, whose evaluation is dear and waits for the backend's values.
  const Expected& expected() const { return expected_; }
  bool is_whole() const { return pieces_.count() == 1; }

  // The end of each result, where a lost tail lies. Empty if that has no one right answer, or is
  // too dear.
  std::pair<Expected, Origins> last_blocks() const;

  // The reference's own results, whole and rounded.
  std::vector<Tensor> results() const;

 private:
  enum class Scrutiny : uint8_t { elements, in_full };

  Verdict judge_pieces(const std::vector<Value>& values, Scrutiny scrutiny, int threads) const;
  Expected expect_in(const Case& piece, const Loosen& loosen) const;
  std::vector<Value> blocks_of(int64_t piece, const std::vector<Value>& values) const;
  Verdict judge_piece(int64_t piece, const std::vector<Value>& values, Scrutiny scrutiny) const;
  bool is_too_dear(const Case& piece) const;
  Verdict judge_known(int64_t piece, const Sample& sample) const;
  std::optional<Failure> unread_input(int64_t piece, const Sample& sample) const;
  Dims pieces_with(const Sample& sample) const;

  const Case& case_;
  const Backend& backend_;
  std::optional<Case> inlined_;
  const Case& plain_;
  bool is_a_task_;
  Pieces pieces_;
  Case last_;
  Expected expected_;
  bool has_free_ties_ = false;
};

// May find more wrong with values in which the referee found nothing.
using FurtherCheck =
    std::function<std::optional<Failure>(const Expected&, const std::vector<Value>&)>;

// Runs the case and judges it in full. An excess of typical error is confirmed on fresh inputs.
Verdict judge_case(const Case& the_case, Backend& backend, const FurtherCheck& further);

inline Verdict judge_values(const Case& the_case, Backend& backend) {
  return judge_case(the_case, backend, {});
}

}  // namespace tensorvet
