#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/interrupt.hpp"
#include "case/backend_choice.hpp"
#include "case/case.hpp"
#include "runner/capabilities.hpp"
#include "runner/claim.hpp"

namespace tensorvet {

// A backend's process could not be started, or started again. No case is to blame.
class WorkerLost : public Error {
 public:
  using Error::Error;
};

// The run was cancelled while a backend was still at a case.
struct Unanswered : Interrupted {
  Unanswered(double waited, bool overdue) : seconds(waited), is_overdue(overdue) {}

  double seconds;
  bool is_overdue;  // Only a first call is allowed so long.
  std::string subject;
};

// Anything that runs cases. One thread uses a Backend at a time.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual const Capabilities& capabilities() const = 0;

  // The case is well formed and supported. The backend may still find that it is not supported.
  virtual Outcome run(const Case& the_case) = 0;

  // The same, with the outcome's feedback. It is slower.
  virtual Outcome run_for_feedback(const Case& the_case) {
    feedback::begin();
    Outcome outcome = run(the_case);
    outcome.feedback = feedback::end();
    return outcome;
  }

  // Says that these very objects will be run next, which spares a worker most of its round trips.
  // They must stay where they are until the next such call. Returns how many have been answered.
  virtual size_t run_ahead(std::span<const Case* const> /*cases*/,
                           const std::function<bool()>& /*should_stop*/) {
    return 0;
  }

  // Multiplies the time that a case may take, where there is such a limit.
  virtual void scale_time_limit(double /*factor*/) {}

  // Runs the next case in a new process, where there is one: no earlier case has damaged that.
  virtual void start_afresh() {}

  // From now on, kernels run on past the races that have these signatures.
  virtual void tolerate(const Strings& /*races*/) {}

  // Tells it how long the next cases may take.
  virtual void allow_seconds(double /*seconds*/) {}

  // A program that shows the failure without tensorvet, and its data. Throws Unsupported, with the
  // reason, if it cannot be written.
  virtual Files reproducer(const Case& /*the_case*/, const Claim& /*claim*/) {
    throw Unsupported("none is written for this kind of backend");
  }

  std::optional<std::string> why_unsupported(const Case& the_case) const {
    return capabilities().why_unsupported(the_case);
  }
};

using BackendFactory = std::function<std::unique_ptr<Backend>()>;

}  // namespace tensorvet
