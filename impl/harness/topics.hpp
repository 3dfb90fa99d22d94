#pragma once

#include "harness/evidence.hpp"
#include "harness/plan.hpp"

// What the cases of a search are evidence for.

namespace tensorvet {

// The one that names no dtype.
Topic topic_of(const Lane& lane, const Case& the_case);

// Enters all that the lane sets out to draw.
void declare(const Lane& lane, EvidenceByTopic& evidence);

void add_evidence(EvidenceByTopic& evidence, const Lane& lane, const Case& the_case,
                  const Verdict& verdict);

}  // namespace tensorvet
