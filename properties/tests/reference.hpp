#pragma once

#include "backends/built_in.hpp"
#include "properties/registry.hpp"
#include "search/plan.hpp"

namespace tensorvet {

inline std::unique_ptr<Backend> reference_backend() {
  return find_built_in_backend(kReferenceBackend)->make();
}

inline Plan reference_plan(const Selection& selection, uint64_t seed = 0) {
  return {select_tasks(all_properties(), reference_backend()->capabilities(), selection), seed,
          selection.sizes};
}

}  // namespace tensorvet
