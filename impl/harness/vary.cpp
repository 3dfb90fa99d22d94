#include "harness/vary.hpp"

#include <algorithm>
#include <cmath>

namespace tensorvet {
namespace {

constexpr uint64_t kVariedOptions = 15;  // Enough for every dtype and every fill.
constexpr size_t kVariedAnswers = 4;     // To each question.
constexpr int kVariationEffort = 200;

bool passes(const Verdict& verdict) {
  return !verdict.failure && !verdict.unsupported && !verdict.wrong_alone;
}

class Variations {
 public:
  Variations(const Lane& lane, const Recording& shrunk, Backend& backend,
             const std::function<bool()>& should_stop, Finding& finding)
      : lane_(lane),
        shrunk_(shrunk),
        backend_(backend),
        should_stop_(should_stop),
        finding_(finding) {}

  void try_dtypes() {
    const auto track = std::ranges::find(shrunk_, Label{"dtype"}, &Track::label) - shrunk_.begin();
    if (track == std::ssize(shrunk_)) return;
    for (uint64_t option = 0; option < kVariedOptions; ++option) {
      const Case varied = with_answer(track, 0, option);
      const DTypeSet dtypes = dtypes_of(varied);
      const DTypeSet tried = finding_.seen_in | finding_.passes_in;
      if ((tried | dtypes) == tried || causal_ops(varied) != finding_.cause.ops) continue;
      if (should_stop_()) return;
      const Verdict verdict = lane_.property->check(varied, backend_);
      if (fails_alike(verdict, finding_.failure)) finding_.seen_in = finding_.seen_in | dtypes;
      if (passes(verdict)) finding_.passes_in = finding_.passes_in | dtypes;
    }
    finding_.tried_dtypes = true;
  }

  void try_details() {
    Traits& needed = finding_.needed_details;
    finding_.cause.details = Traits::details_of(finding_.the_case);
    finding_.cause.details.drop_accidents_of_size();
    needed = finding_.cause.details;
    // What even the simplest case has explains nothing.
    const Traits simplest = Traits::details_of(generate({}));
    for (const std::string& name : simplest.names()) needed.remove(name);
    for (size_t track = 0; track < shrunk_.size(); ++track) {
      if (shrunk_[track].label.name == "dtype") continue;
      for (size_t i = 0; i < std::min(shrunk_[track].answers.size(), kVariedAnswers); ++i) {
        for (uint64_t option = 0;
             option < kVariedOptions && !finding_.cause.details.within(simplest); ++option)
          try_without_a_detail(with_answer(track, i, option));
      }
    }
    needed.drop_implied(finding_.cause.traits);
    // Kernels for these are often code of their own, or float32's behind a cast.
    const DTypeSet own = dtypes_of(finding_.the_case);
    if (!finding_.passes_in.contains(DType::float32) || own.members().size() != 1) return;
    needed.add("a 16-bit float", !(own & DTypeSet{DType::float16, DType::bfloat16}).empty());
    needed.add("a 64-bit float", own.contains(DType::float64));
  }

  // A graph is told from others by its operators, so what is learnt here only explains it.
  void try_circumstances() {
    const Case& graph = finding_.the_case;
    Case observed = graph;
    Case fed = graph;
    Case positive = graph;
    observed.observe.clear();
    for (const Step& step : graph.steps)
      std::ranges::copy_if(step.outputs, std::back_inserter(observed.observe),
                           [](const std::string& name) { return !name.empty(); });
    for (Input& input : fed.inputs) input.constant = false;
    for_each_use(graph, [&](const Input& input, const Operand& operand) {
      if (operand.role != Operand::Role::data || operand.decides_shape() ||
          !is_float(input.tensor.dtype()))
        return;
      std::vector<double> values = input.tensor.reals();
      for (double& x : values) x = std::abs(x);
      positive.inputs[&input - graph.inputs.data()].tensor =
          Tensor::from_reals(input.tensor.dtype(), input.tensor.dims(), values);
    });
    for (const auto& [name, varied] : {std::pair{"a hidden intermediate", &observed},
                                       {"a constant input", &fed},
                                       {"a negative value", &positive}}) {
      if (identical(*varied, graph) || should_stop_()) continue;
      if (passes(lane_.property->check(*varied, backend_)))
        finding_.circumstances.emplace_back(name);
    }
  }

 private:
  Case generate(const Recording& recording) const {
    RecordedChoices choices(recording);
    return lane_.generate(choices);
  }

  Case with_answer(size_t track, size_t position, uint64_t answer) const {
    Recording recording = shrunk_;
    recording[track].answers[position] = answer;
    return generate(recording);
  }

  // Another trait could bring in another defect.
  void try_without_a_detail(const Case& varied) {
    Traits details = Traits::details_of(varied);
    const bool is_plainer =
        details.within(finding_.cause.details) && !finding_.cause.details.within(details);
    if ((finding_.needed_details.within(details) && !is_plainer) ||
        !Traits::of(varied).within(finding_.cause.traits))
      return;
    if (effort_-- <= 0 || should_stop_() ||
        !fails_alike(lane_.property->check(varied, backend_), finding_.failure))
      return;
    for (const std::string& name : finding_.cause.details.names()) {
      if (!details.has(name)) finding_.needed_details.remove(name);
    }
    // A plainer witness lets the finding account for more.
    details.drop_accidents_of_size();
    if (details.within(finding_.cause.details)) finding_.cause.details = details;
  }

  const Lane& lane_;
  const Recording& shrunk_;
  Backend& backend_;
  const std::function<bool()>& should_stop_;
  Finding& finding_;
  int effort_ = kVariationEffort;
};

}  // namespace

void vary(const Lane& lane, const Recording& shrunk, Backend& backend,
          const std::function<bool()>& should_stop, Finding& finding) {
  using enum Property::Subject;
  const Property::Subject subject = lane.property->subject;
  // After a crash, each variation that fails would cost a new worker.
  if (subject == state || subject == refusals || finding.failure.cost_a_worker) return;
  Variations variations(lane, shrunk, backend, should_stop, finding);
  variations.try_dtypes();
  if (subject == graphs) {
    variations.try_circumstances();
  } else if (finding.cause.has_sharp_edges() && !finding.cause.traits.has(Traits::kEmpty)) {
    variations.try_details();
  }
  if (lane.property->explain != nullptr && !should_stop())
    lane.property->explain(lane.domain, backend, finding);
}

}  // namespace tensorvet
