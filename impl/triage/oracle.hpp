#pragma once

#include <functional>

#include "choices/choices.hpp"
#include "judge/verdict.hpp"

namespace tensorvet {

struct Finding;

// What a property is about.
enum class Subject : uint8_t {
  operators,    // Any backend's, one operator at a time.
  gradients,    // Likewise, of the operators whose gradients it offers.
  refusals,     // Cases that break a rule, and so are only for this project's code.
  graphs,       // Several of a backend's operators at once.
  kernels,      // A backend's fused kernels, each against its spec.
  calls,        // Several calls in a row, of an operator or a kernel.
  invariances,  // Two such calls, of which a binding promises the same bits.
  state,        // Formats, optimizers, cursors and executors: ours, or a backend's with the hooks.
};

// Takes any case of valid structure, and throws an Error if it is not a case of its property.
using Check = Verdict (*)(const Case&, Backend&);

// Says whether a case fails.
struct Oracle {
  Check check;
  Backend& backend;

  Verdict operator()(const Case& the_case) const { return check(the_case, backend); }
};

using Generator = std::function<Case(Choices&)>;

// Where a drawn failure came from: all that it takes to make more cases like it, and to judge them.
struct Source {
  Subject subject;
  Generator generate;
  Oracle oracle;
  std::function<void(Finding&)> explain;  // May add to the explanation, with runs of its own.
  bool is_large = false;  // It draws at real sizes, at which a backend may be slow and still right.
  bool has_one_shape = false;  // So nothing that matters could shrink, and each trial is dear.
};

}  // namespace tensorvet
