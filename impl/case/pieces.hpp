#pragma once

#include "case/case.hpp"

// The reference takes 24 bytes for an element, several times over. So a large case is evaluated in
// pieces, each a case of its own whose results are blocks of the whole's.

namespace tensorvet {

// An axis of a case's results along which no element depends on another.
struct Seam {
  std::map<std::string, int64_t> axes;  // Of the values that have it. The others are needed whole.
  int64_t extent;
  int64_t length;  // Of a piece.

  int64_t pieces() const { return (extent + length - 1) / length; }
};

// That of this axis of the results, in one piece. The case has no fused call.
std::optional<Seam> seam_along(const Case& plain, int64_t axis);

class Pieces {
 public:
  // The case has no fused call, and must outlive this. A small one is its own only piece, as is
  // one that has no seam.
  explicit Pieces(const Case& whole);

  int64_t count() const;

  // A giant's piece may still be too large, and then has a pattern among its inputs.
  Case at(int64_t piece) const;

  // Where the piece's block of this observed value begins.
  Dims origin(int64_t piece, const std::string& name, int64_t rank) const;
  Tensor block_of(int64_t piece, const std::string& name, Tensor whole) const;

  // All of them, or past a budget a sample: the corners, those where a count of elements reaches a
  // power of two, and others at random. They ascend.
  Dims sample(uint64_t seed) const;

  // The one that has this element of an observed value of that shape.
  int64_t piece_with(const std::string& name, const Dims& dims, int64_t position) const;

  // How many the budget allows.
  int64_t affordable() const { return affordable_; }

 private:
  void choose_lengths(double effort);
  int64_t begin_along(size_t seam, int64_t piece) const;
  Input block_of_pattern(int64_t piece, const Input& input) const;

  const Case& whole_;
  std::vector<Seam> seams_;
  Dims first_result_;
  int64_t affordable_ = INT64_MAX;  // Pieces.
};

// A lookup in only the slices that it takes. Any other case comes back as it is.
Case with_compact_table(Case node);

}  // namespace tensorvet
