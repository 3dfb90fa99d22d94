#include "models/reduce.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "harness/expect.hpp"
#include "harness/triage.hpp"
#include "models/pieces.hpp"

namespace tensorvet {
namespace {

constexpr int kReducingEffort = 400;  // In runs, of which one that costs a worker counts for more.
constexpr int kEffortOfALostWorker = 10;
constexpr size_t kAxesInEveryCombination = 6;

struct InputAxis {
  size_t input;
  int64_t axis;
};

// Axes of one extent may have to shrink together, and nothing here knows which. All of them come
// first, and then fewer and fewer.
std::vector<std::vector<InputAxis>> combinations_of(const std::vector<InputAxis>& axes) {
  std::vector<std::vector<InputAxis>> all{axes};
  if (axes.size() > kAxesInEveryCombination) {
    for (const InputAxis& each : axes) all.push_back({each});
    return all;
  }
  for (auto count = std::ssize(axes) - 1; count > 0; --count) {
    for (uint32_t mask = 1; mask < 1U << axes.size(); ++mask) {
      if (std::popcount(mask) != count) continue;
      all.emplace_back();
      for (size_t i = 0; i < axes.size(); ++i) {
        if ((mask >> i & 1) != 0) all.back().push_back(axes[i]);
      }
    }
  }
  return all;
}

bool has_empty_value(const Case& the_case) {
  const CaseTypes types(the_case, Knowledge::full);
  return std::ranges::any_of(the_case.steps, [&](const Step& step) {
    return types.of(step.outputs.front()).shape.element_count() == 0;
  });
}

class Reducer {
 public:
  Reducer(Case failing, Verdict verdict, const Property& law, Backend& backend,
          const std::function<bool()>& should_stop)
      : best_(std::move(failing)),
        verdict_(std::move(verdict)),
        failure_(verdict_.failure.value_or(Failure{Kind::value})),
        law_(law),
        backend_(backend),
        should_stop_(should_stop),
        was_empty_(has_empty_value(best_)) {
    for_each_use(best_, [&](const Input& input, const Operand& operand) {
      if (operand.decides_shape()) fixed_.insert(input.name);
    });
  }

  std::optional<Finding> run(const BackendChoice& choice) && {
    const Finding whole = Finding::of(best_, verdict_, choice);
    try {
      attempt(with_compact_table(best_));
      while (cut_once()) continue;
      for (size_t input = 0; input < best_.inputs.size(); ++input) simplify(input);
      while (cut_once()) continue;
      Finding finding = best(choice);
      finding.repeats = always_repeats(law_, best_, backend_, failure_);
      return failure_.kind == Kind::convention ? finding
                                               : confirmed(finding, whole, law_, backend_);
    } catch (const WorkerLost&) {
      throw;
    } catch (const Error&) {
      return best(
          choice);  // The law takes a node whole, which may be beyond the reference's limits.
    } catch (const Interrupted&) {
      return best(choice);
    }
  }

 private:
  Finding best(const BackendChoice& choice) {
    for (Input& input : best_.inputs) input.tensor = input.tensor.copy();
    Finding finding(best_, failure_, choice);
    finding.remark = verdict_.remark;
    return finding;
  }

  bool attempt(Case candidate) {
    if (effort_ <= 0 || should_stop_() || identical_shapes_and_storages(candidate)) return false;
    for (Input& input : candidate.inputs) {
      if (input.declared && !input.declared->admits(input.tensor.dims())) input.declared.reset();
    }
    try {
      // An empty tensor could bring in another defect.
      if (has_empty_value(candidate) != was_empty_) return false;
      // Only now, since most candidates are not valid and their views cost nothing.
      for (Input& input : candidate.inputs) input.tensor = input.tensor.plain();
      const Verdict verdict = law_.check(candidate, backend_);
      effort_ -= verdict.failure && verdict.failure->cost_a_worker ? kEffortOfALostWorker : 1;
      if (!verdict.failure || !fails_alike(verdict, failure_)) return false;
      failure_ = *verdict.failure;
      verdict_ = verdict;
    } catch (const WorkerLost&) {
      throw;
    } catch (const Error&) {
      return false;
    }
    best_ = std::move(candidate);
    return true;
  }

  bool identical_shapes_and_storages(const Case& candidate) const {
    return std::ranges::equal(candidate.inputs, best_.inputs, [](const Input& a, const Input& b) {
      return a.tensor.storage() == b.tensor.storage() && a.tensor.dims() == b.tensor.dims();
    });
  }

  bool cut_once() {
    std::map<int64_t, std::vector<InputAxis>, std::greater<>> by_extent;
    for (size_t i = 0; i < best_.inputs.size(); ++i) {
      const Tensor& tensor = best_.inputs[i].tensor;
      for (int64_t axis = 0; axis < tensor.rank() && !fixed_.contains(best_.inputs[i].name);
           ++axis) {
        if (tensor.dims()[axis] > 1) by_extent[tensor.dims()[axis]].push_back({i, axis});
      }
    }
    for (const auto& [extent, axes] : by_extent) {
      for (const std::vector<InputAxis>& together : combinations_of(axes)) {
        if (cut(together, extent)) return true;
      }
    }
    return false;
  }

  // Either half, or else all but a quarter.
  bool cut(const std::vector<InputAxis>& axes, int64_t extent) {
    const std::string key = joined(axes, "", [&](const InputAxis& it) {
      return formatted("{} {} {},", it.input, it.axis, extent);
    });
    if (!tried_.insert(key).second) return false;
    for (const int64_t kept : std::set{extent / 2, extent - (extent + 3) / 4}) {
      for (const int64_t begin : {int64_t{0}, extent - kept}) {
        Case candidate = best_;
        for (const auto& [input, axis] : axes)
          candidate.inputs[input].tensor =
              stretch_of(candidate.inputs[input].tensor, axis, begin, begin + kept);
        if (attempt(std::move(candidate))) return true;
      }
    }
    return false;
  }

  void simplify(size_t input) {
    const Tensor tensor = best_.inputs[input].tensor;
    if (!is_float(tensor.dtype()) || fixed_.contains(best_.inputs[input].name)) return;
    tried_.clear();
    // Whole numbers, or else sixteenths, which print as short as they are.
    for (const double grain : {1.0, 0.0625}) {
      Reals values = tensor.reals();
      for (double& x : values) x = std::copysign(std::ceil(std::abs(x) / grain) * grain, x);
      Case candidate = best_;
      candidate.inputs[input].tensor = Tensor::from_reals(tensor.dtype(), tensor.dims(), values);
      if (attempt(std::move(candidate))) return;
    }
  }

  Case best_;
  Verdict verdict_;
  Failure failure_;
  const Property& law_;
  Backend& backend_;
  const std::function<bool()>& should_stop_;
  bool was_empty_;
  int effort_ = kReducingEffort;
  std::set<std::string> fixed_;  // The inputs that decide shapes.
  std::set<std::string> tried_;  // A cut that did not work seldom does after others.
};

}  // namespace

std::optional<Finding> reduce(const Case& failing, const Verdict& verdict, const Property& law,
                              Backend& backend, const BackendChoice& choice,
                              const std::function<bool()>& should_stop) {
  return Reducer(failing, verdict, law, backend, should_stop).run(choice);
}

}  // namespace tensorvet
