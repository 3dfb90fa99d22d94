#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "harness/case.hpp"
#include "harness/outcome.hpp"

// The steps that are not operators, as this project's own code performs them:
//
//   SaveShape(spelling) -> bytes    attribute mode
//   LoadShape(bytes) -> spelling    attribute mode
//   Save(tensors...) -> bytes       attributes format, mode, version, and optionally names
//   Load(bytes) -> tensors...       attributes format, mode, and optionally names
//
// A spelling is an int64 vector: ndim, then the extents, both as the step's mode writes them.

namespace tensorvet {

bool is_state_step(std::string_view name);

// One value for each of the step's outputs. A refusal is thrown as an Error.
std::vector<Value> run_state_step(const Step& step, std::span<const Value> inputs);

Tensor spelling_to_tensor(const Spelling& spelling);
Spelling spelling_from_tensor(const Tensor& tensor);

}  // namespace tensorvet
