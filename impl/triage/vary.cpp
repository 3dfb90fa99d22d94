#include "triage/vary.hpp"

#include <algorithm>
#include <cmath>

#include "case/bodies.hpp"
#include "ops/draw/draw.hpp"
#include "triage/reduce.hpp"

namespace tensorvet {
namespace {

constexpr uint64_t kSmallOptions = 15;
constexpr size_t kVariedAnswers = 4;  // To each question.
constexpr int kVariationEffort = 200;
constexpr int64_t kLargestProbedTile = 1024;
constexpr int64_t kLeastNamedExtent = 3;  // "several elements" says as much of 2.

// All of a menu, and the low end of any other range.
uint64_t varied_options(const Track& track) {
  const bool is_a_menu = track.about == About::type || track.about == About::contents;
  return std::max(kSmallOptions, is_a_menu ? track.max + 1 : 0);
}

class Variations {
 public:
  Variations(const Source& source, const Recording& shrunk,
             const std::function<bool()>& should_stop, Finding& finding)
      : source_(source), shrunk_(shrunk), should_stop_(should_stop), finding_(finding) {}

  void try_dtypes() {
    const auto track = track_about(About::type);
    if (track == std::ssize(shrunk_)) return;
    for (uint64_t option = 0; option < varied_options(shrunk_[track]); ++option) {
      const Case varied = with_answer(track, 0, option);
      const DTypeSet dtypes = dtypes_of(varied);
      const DTypeSet tried = finding_.seen_in | finding_.passes_in;
      if ((tried | dtypes) == tried || causal_ops(varied) != finding_.cause.ops) continue;
      if (should_stop_()) return;
      const Verdict verdict = source_.oracle(varied);
      if (fails_alike(verdict.failure, finding_.failure))
        finding_.seen_in = finding_.seen_in | dtypes;
      if (verdict.has_passed()) finding_.passes_in = finding_.passes_in | dtypes;
    }
    finding_.tried_dtypes = true;
  }

  void try_plain_conditions() {
    Conditions& needed = finding_.needed_conditions;
    finding_.cause.plain_conditions = Conditions::plain_of(finding_.the_case);
    finding_.cause.plain_conditions.drop_accidents_of_size();
    needed = finding_.cause.plain_conditions;
    // What even the simplest case has explains nothing.
    const Conditions simplest = Conditions::plain_of(generate({}));
    for (const std::string& name : simplest.keys()) needed.remove(name);
    if (source_.is_large) try_other_fills();
    for (size_t track = 0; track < shrunk_.size() && !source_.is_large; ++track) {
      if (shrunk_[track].about == About::type) continue;
      for (size_t i = 0; i < std::min(shrunk_[track].answers.size(), kVariedAnswers); ++i) {
        for (uint64_t option = 0; option < varied_options(shrunk_[track]) &&
                                  !finding_.cause.plain_conditions.within(simplest);
             ++option)
          try_with_fewer(with_answer(track, i, option));
      }
    }
    needed.drop_implied(finding_.cause.edge_conditions);
    // Kernels for these are often code of their own, or float32's behind a cast.
    const DTypeSet own = dtypes_of(finding_.the_case);
    if (!finding_.passes_in.contains(DType::float32) || own.members().size() != 1) return;
    needed.add("a 16-bit float", !(own & DTypeSet{DType::float16, DType::bfloat16}).empty());
    needed.add("a 64-bit float", own.contains(DType::float64));
  }

  // Finds the tile that an extent is a tail of, and the least extent that fails.
  void try_sizes() {
    const auto track = track_about(About::size);
    if (track == std::ssize(shrunk_)) return;
    for (size_t i = 0; i < std::min(shrunk_[track].answers.size(), kVariedAnswers); ++i) {
      const std::optional<InputAxis> axis = axis_set_by(track, i);
      if (!axis) continue;
      const int64_t own = axis->extent_in(finding_.the_case);
      const auto fails_at = [&](int64_t extent) {
        return fails_with_extent(track, i, *axis, extent);
      };
      SizeNeeds needs;
      if (own >= kLeastNamedExtent && fails_at(own - 1) == false && fails_at(2 * own + 1) == true)
        needs.least = own;
      for (int64_t tile = 2; tile <= kLargestProbedTile && needs.tile == 0; tile *= 2) {
        const int64_t next = (own / tile + 1) * tile;
        const int64_t tail = own % tile;
        if (tail > 0 && fails_at(next) == false && fails_at(next + tail) == true &&
            fails_at(next + tile) == false && fails_at(next + tile + tail) == true)
          needs.tile = tile;
      }
      finding_.add_needs(
          formatted("{}.shape[{}]", finding_.the_case.inputs[axis->input].name, axis->axis), needs);
    }
  }

  // Where the probes were too dear, or found that no one extent decides.
  void name_the_large_size() {
    const auto is_a_size = [](const std::string& need) { return need.ends_with(" or more"); };
    const std::vector<Input>& inputs = finding_.the_case.inputs;
    if (inputs.empty() || std::ranges::any_of(finding_.other_conditions, is_a_size)) return;
    if (const Input& largest = *std::ranges::max_element(inputs, {}, &Input::size);
        largest.size() > kLargestProbedTile)
      finding_.other_conditions.push_back(
          formatted("{} as large as {}", largest.name, bracketed(largest.dims())));
  }

  // A graph is told from others by its operators, so what is learnt here only explains it.
  void try_graph_conditions() {
    const Case& graph = finding_.the_case;
    Case observed = graph;
    Case fed = graph;
    Case positive = with_data_changed(graph, [](double x) { return std::abs(x); });
    observed.observe.clear();
    // A sequence is no tensor, and cannot be observed.
    const Case plain = unrolled(graph);
    const auto is_a_tensor = [&](const std::string& name) {
      return !name.empty() && std::ranges::any_of(plain.steps, [&](const Step& step) {
        return std::ranges::count(step.outputs, name) > 0;
      });
    };
    for (const Step& step : graph.steps)
      std::ranges::copy_if(step.outputs, std::back_inserter(observed.observe), is_a_tensor);
    for (Input& input : fed.inputs) input.constant = false;
    for (const auto& [name, varied] : {std::pair{"a hidden intermediate", &observed},
                                       {"a constant input", &fed},
                                       {"a negative value", &positive}}) {
      if (identical(*varied, graph) || should_stop_()) continue;
      // Other values may leave a branch's condition undecided.
      if (varied == &positive && has_control_steps(graph)) continue;
      if (source_.oracle(*varied).has_passed()) finding_.other_conditions.emplace_back(name);
    }
  }

 private:
  struct InputAxis {
    size_t input;
    int64_t axis;

    // Zero if it has no such axis.
    int64_t extent_in(const Case& the_case) const {
      const bool has_it =
          input < the_case.inputs.size() && axis < the_case.inputs[input].tensor.rank();
      return has_it ? the_case.inputs[input].tensor.dims()[axis] : 0;
    }
  };

  // That of the case as a whole, and not of one operand.
  ptrdiff_t track_about(About about) const {
    const auto is_it = [&](const Track& track) {
      return track.about == about && track.label.scope == 0;
    };
    return std::ranges::find_if(shrunk_, is_it) - shrunk_.begin();
  }

  // The first that takes its extent from this answer.
  std::optional<InputAxis> axis_set_by(size_t track, size_t position) const {
    const int64_t probe = shrunk_[track].answers[position] == answer_for_extent(11) ? 12 : 11;
    const Case varied = with_answer(track, position, answer_for_extent(probe));
    for (size_t input = 0; input < finding_.the_case.inputs.size(); ++input) {
      for (InputAxis at{input, 0}; at.extent_in(finding_.the_case) > 0; ++at.axis) {
        if (at.extent_in(varied) == probe && at.extent_in(finding_.the_case) != probe) return at;
      }
    }
    return std::nullopt;
  }

  // Empty if the run says nothing either way.
  std::optional<bool> fails_with_extent(size_t track, size_t position, InputAxis axis,
                                        int64_t extent) {
    if (should_stop_()) return std::nullopt;
    const Case varied = with_answer(track, position, answer_for_extent(extent));
    if (axis.extent_in(varied) != extent) return std::nullopt;
    const Verdict verdict = source_.oracle(varied);
    if (fails_alike(verdict.failure, finding_.failure)) return true;
    return verdict.has_passed() && verdict.undetermined_elements == 0 ? std::optional(false)
                                                                      : std::nullopt;
  }

  Case generate(const Recording& recording) const {
    RecordedChoices choices(recording);
    return source_.generate(choices);
  }

  Case with_answer(size_t track, size_t position, uint64_t answer) const {
    Recording recording = shrunk_;
    recording[track].answers[position] = answer;
    return generate(recording);
  }

  // The values of a large case are not shrunk one by one. What they are like is an accident, unless
  // every fill that fails has it.
  void try_other_fills() {
    const auto is_a_fill = [](const Track& track) { return track.about == About::contents; };
    const auto first = std::ranges::find_if(shrunk_, is_a_fill);
    for (uint64_t fill = 0; first != shrunk_.end() && fill <= first->max && !should_stop_();
         ++fill) {
      Recording recording = shrunk_;
      for (Track& track : recording) {
        if (is_a_fill(track)) std::ranges::fill(track.answers, fill);
      }
      const Case varied = generate(recording);
      if (!fails_alike(source_.oracle(varied).failure, finding_.failure)) continue;
      const Conditions plain = Conditions::plain_of(varied);
      for (const std::string& name : Strings(finding_.cause.plain_conditions.keys())) {
        if (plain.has(name)) continue;
        finding_.cause.plain_conditions.remove(name);
        finding_.needed_conditions.remove(name);
      }
    }
  }

  // Another edge could bring in another defect.
  void try_with_fewer(const Case& varied) {
    Conditions plain = Conditions::plain_of(varied);
    const bool is_plainer = plain.within(finding_.cause.plain_conditions) &&
                            !finding_.cause.plain_conditions.within(plain);
    if ((finding_.needed_conditions.within(plain) && !is_plainer) ||
        !Conditions::edges_of(varied).within(finding_.cause.edge_conditions))
      return;
    if (effort_-- <= 0 || should_stop_() ||
        !fails_alike(source_.oracle(varied).failure, finding_.failure))
      return;
    for (const std::string& name : finding_.cause.plain_conditions.keys()) {
      if (!plain.has(name)) finding_.needed_conditions.remove(name);
    }
    // A plainer witness lets the finding account for more.
    plain.drop_accidents_of_size();
    if (plain.within(finding_.cause.plain_conditions)) finding_.cause.plain_conditions = plain;
  }

  const Source& source_;
  const Recording& shrunk_;

  const std::function<bool()>& should_stop_;
  Finding& finding_;
  int effort_ = kVariationEffort;
};

}  // namespace

void vary(const Source& source, const Recording& shrunk, const std::function<bool()>& should_stop,
          Finding& finding) {
  using enum Subject;
  const Subject subject = source.subject;
  // After a crash, each variation that fails would cost a new worker.
  if (subject == state || subject == refusals || finding.failure.cost_a_worker) return;
  // The test of typical error needs many elements, whatever the defect does.
  const bool has_telling_sizes = !finding.failure.is_of_typical_error();
  Variations variations(source, shrunk, should_stop, finding);
  variations.try_dtypes();
  if (subject == calls || subject == invariances) return;
  if (subject == graphs) {
    variations.try_graph_conditions();
  } else if (finding.cause.has_sharp_edges() &&
             !finding.cause.edge_conditions.has(Conditions::kEmpty)) {
    variations.try_plain_conditions();
    if (subject != kernels && has_telling_sizes) variations.try_sizes();
  }
  if (source.explain && has_telling_sizes && !should_stop()) source.explain(finding);
  if (source.is_large && has_telling_sizes) variations.name_the_large_size();
}

}  // namespace tensorvet
