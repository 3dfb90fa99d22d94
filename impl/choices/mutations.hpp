#pragma once

#include "choices/choices.hpp"

// Edits of a case's answers. Each leaves a valid case, since the generator has the last word.

namespace tensorvet {

// The product of its extents.
double volume_of(const Survey& survey);

void change_an_answer(Survey& survey, Random& random);

// A kernel is most often built once for each.
void change_a_dtype(Survey& survey, Random& random);

// To a small number, to another extent's, or to just around the end of a tile.
void move_an_extent(Survey& survey, Random& random);

// Drops a step, repeats one, or takes steps from the other case. A step is whatever lies between
// two askings of one question, so it may also be an axis or an operand.
void splice(Survey& survey, const Survey& other, Random& random);

struct Aim {
  int64_t value;  // That the code under test has computed from the case.
  int64_t wanted;
  bool may_exceed;
};

// Changes the answer that seems to explain the value. False if none could.
bool aim_at(Survey& survey, const Aim& aim, Random& random);

}  // namespace tensorvet
