#pragma once

#include "judge/evidence.hpp"
#include "search/plan.hpp"

// What the cases of a search are evidence for.

namespace tensorvet {

// The one that names no dtype.
Topic topic_of(const Task& task, const Case& the_case);

// Enters all that the task sets out to draw.
void declare(const Task& task, EvidenceByTopic& evidence);

void add_evidence(EvidenceByTopic& evidence, const Task& task, const Case& the_case,
                  const Verdict& verdict);

}  // namespace tensorvet
