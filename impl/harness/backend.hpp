#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "harness/case.hpp"
#include "harness/outcome.hpp"

namespace tensorvet {

using Settings = std::map<std::string, std::string>;

// A backend as a user names it.
struct BackendChoice {
  std::string name;
  Settings settings;

  bool operator==(const BackendChoice&) const = default;
};

// What a backend offers, so that cases are drawn inside it and not thrown away.
struct Capabilities {
  std::string description;  // With versions.
  std::vector<OperatorSupport> operators;
  bool in_place = false;  // It writes an elementwise output over an input, if a step asks.
  bool own_code = false;  // It is this project's, and so has the state steps and the case format.

  bool graphs = false;  // It takes several steps as one program, which it may optimise.
  std::vector<OperatorSupport> gradients;

  // Null if there is none.
  const OperatorSupport* find(const Step& step, DType dtype) const;

  bool operator==(const Capabilities&) const = default;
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

  // Multiplies the time that a case may take, where there is such a limit.
  virtual void scale_time_limit(double /*factor*/) {}

  // Empty if the capabilities cover the case.
  std::optional<std::string> why_unsupported(const Case& the_case) const;
};

using BackendFactory = std::function<std::unique_ptr<Backend>()>;

}  // namespace tensorvet
