#pragma once

#include <set>

#include "choices/shrink.hpp"
#include "triage/oracle.hpp"

namespace tensorvet {

using CaseTrial = std::function<Trial(const Case&)>;

// For a case that a generator drew: shrinks its recording.
Recording shrink_case(Recording recording, const Generator& generate, const CaseTrial& trial);

// For a case that no generator can make smaller: edits the case itself. Each pass keeps an edit if
// the trial says that it still fails. An Error from the trial means that the edit was not valid.
class CaseReducer {
 public:
  // Makes a valid case of one that has lost some of its steps.
  using Mend = std::function<Case(Case)>;

  CaseReducer(Case failing, CaseTrial trial)
      : best_(std::move(failing)), trial_(std::move(trial)) {}

  const Case& best() const { return best_; }

  bool attempt(const std::function<Case()>& make);

  // Tries it without each stretch of so many steps, from the end. Returns whether any went.
  bool drop_steps(ptrdiff_t length, const Mend& mend);
  // Ends a graph at an earlier step, and feeds it what its first steps would have made.
  void cut_graph();
  // The inputs become views of parts of themselves.
  void cut_axes();
  void round_values();

 private:
  std::vector<size_t> free_inputs() const;
  bool cut_once(std::set<std::string>& tried);

  Case best_;
  CaseTrial trial_;
  bool has_stopped_ = false;
};

// A Mend that also takes out the steps that read what was lost.
Case without_orphans(Case rest);

// With `change` applied to each element of the float inputs that are data, and decide no shape.
Case with_data_changed(const Case& the_case, double (*change)(double));

}  // namespace tensorvet
