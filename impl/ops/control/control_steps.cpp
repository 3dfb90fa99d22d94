#include <cmath>
#include <numeric>

#include "ops/control/unroll.hpp"
#include "ops/core/axes.hpp"

namespace tensorvet {
namespace {

using Helds = std::vector<Held>;

// One control step, with its arguments.
struct ControlCall {
  bool has(size_t input) const { return input < arguments.size() && arguments[input].has_value(); }

  const Held& operator[](size_t input) const {
    static const std::optional<Held> kOmitted;
    const std::optional<Held>& argument = input < arguments.size() ? arguments[input] : kOmitted;
    if (!argument) fail("input {} is required", input);
    return *argument;
  }

  Helds from(size_t first, size_t end) const {
    Helds some;
    for (size_t i = first; i < end; ++i) some.push_back((*this)[i]);
    return some;
  }

  const Strings& sequence(size_t input) const {
    if (!(*this)[input].is_a_sequence) fail("input {} must be a sequence", input);
    return (*this)[input].tensors;
  }

  double number(const Held& scalar) const {
    const Reals values = unroller.runner().values_of(scalar.tensor());
    if (values.size() != 1) fail("takes one number, not {}", values.size());
    return values.front();
  }

  // Where an index that may count from the end points, in a sequence of this length.
  int64_t position(size_t input, int64_t length, int64_t most) const {
    const double given = number((*this)[input]);
    if (given < static_cast<double>(-length) || given > static_cast<double>(most))
      fail("position {} is out of range for a sequence of {}", given, length);
    return static_cast<int64_t>(given) + (given < 0 ? length : 0);
  }

  const Graph& graph(std::string_view name) const {
    const Subgraph& graph = attributes.get<Subgraph>(name);
    if (!graph) fail("attribute {} must be a graph", name);
    return *graph;
  }

  int64_t integer(std::string_view name, int64_t fallback) const {
    return attributes.has(name) ? attributes.integer(name) : fallback;
  }

  int64_t entry(std::string_view name, size_t i) const {
    const Dims list = attributes.has(name) ? attributes.get<Dims>(name) : Dims();
    return i < list.size() ? list[i] : 0;
  }

  Dims dims_of(const Held& x) const { return unroller.runner().dims_of(x.tensor()); }

  Held boolean(bool value) const {
    return {{unroller.constant(Tensor::from_integers(DType::boolean, {}, Dims{value ? 1 : 0}))}};
  }

  Held stacked(Strings parts, int64_t axis) const {
    if (parts.empty()) fail("with nothing to stack, the shape of its result is open");
    for (std::string& part : parts)
      part = unroller.emit("Unsqueeze", {part, unroller.integers({1}, {axis})});
    return {{unroller.emit("Concat", parts, {{"axis", axis}})}};
  }

  // Takes the states from the front of a body's results, and adds each of the rest to its list.
  static void take_results(const Helds& results, Helds& states, std::vector<Strings>& lists) {
    if (results.size() != states.size() + lists.size())
      fail("its graph must have {}, not {}", counted(states.size() + lists.size(), "output"),
           results.size());
    std::copy_n(results.begin(), states.size(), states.begin());
    for (size_t i = 0; i < lists.size(); ++i)
      lists[i].push_back(results[states.size() + i].tensor());
  }

  Unroller& unroller;
  const Attributes& attributes;
  const Unroller::Arguments& arguments;
};

std::vector<Strings> lists_after(const Graph& body, size_t states) {
  return std::vector<Strings>(body.outputs.size() - std::min(states, body.outputs.size()));
}

Helds run_if(const ControlCall& in) {
  return in.unroller.call(in.graph(in.number(in[0]) != 0 ? "then_branch" : "else_branch"), {});
}

// With no condition given, the body's own is ignored.
Helds run_loop(const ControlCall& in) {
  const Graph& body = in.graph("body");
  Helds states = in.from(2, in.arguments.size());
  states.insert(states.begin(), in.has(1) ? in[1] : in.boolean(true));
  std::vector<Strings> lists = lists_after(body, states.size());
  const double trips = in.has(0) ? in.number(in[0]) : HUGE_VAL;
  for (int64_t i = 0; static_cast<double>(i) < trips && (!in.has(1) || in.number(states[0]) != 0);
       ++i) {
    Helds arguments = states;
    arguments.insert(arguments.begin(), {{in.unroller.integers({}, {i})}});
    ControlCall::take_results(in.unroller.call(body, arguments), states, lists);
  }
  states.erase(states.begin());
  for (const Strings& list : lists) states.push_back(in.stacked(list, 0));
  return states;
}

Helds run_scan(const ControlCall& in) {
  const Graph& body = in.graph("body");
  const int64_t scanned = in.attributes.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(in.arguments))
    fail("num_scan_inputs must be 1 to {}, not {}", in.arguments.size(), scanned);
  Helds states = in.from(0, in.arguments.size() - scanned);
  const Helds inputs = in.from(states.size(), in.arguments.size());
  std::vector<Strings> lists = lists_after(body, states.size());
  const auto length_of = [&](size_t i) {
    const Dims dims = in.dims_of(inputs[i]);
    return dims[normalize_axis(in.entry("scan_input_axes", i), std::ssize(dims))];
  };
  for (int64_t step = 0, length = length_of(0); step < length; ++step) {
    Helds arguments = states;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (length_of(i) != length)
        fail("its inputs must have one length, not {} and {}", length, length_of(i));
      const int64_t at = in.entry("scan_input_directions", i) == 0 ? step : length - 1 - step;
      arguments.push_back(
          {{in.unroller.emit("Gather", {inputs[i].tensor(), in.unroller.integers({}, {at})},
                             {{"axis", in.entry("scan_input_axes", i)}})}});
    }
    ControlCall::take_results(in.unroller.call(body, arguments), states, lists);
  }
  for (size_t i = 0; i < lists.size(); ++i) {
    if (in.entry("scan_output_directions", i) != 0) std::ranges::reverse(lists[i]);
    states.push_back(in.stacked(lists[i], in.entry("scan_output_axes", i)));
  }
  return states;
}

Helds map_sequence(const ControlCall& in) {
  const Graph& body = in.graph("body");
  Helds no_states;
  std::vector<Strings> lists(body.outputs.size());
  for (size_t item = 0; item < in.sequence(0).size(); ++item) {
    Helds arguments = in.from(0, in.arguments.size());
    for (Held& each : arguments) {
      if (each.is_a_sequence && each.tensors.size() != in.sequence(0).size())
        fail("its sequences must have one length");
      if (each.is_a_sequence) each = {{each.tensors[item]}};
    }
    ControlCall::take_results(in.unroller.call(body, arguments), no_states, lists);
  }
  Helds sequences;
  sequences.reserve(lists.size());
  for (const Strings& list : lists) sequences.push_back({list, true});
  return sequences;
}

Helds split_to_sequence(const ControlCall& in) {
  const Dims dims = in.dims_of(in[0]);
  const int64_t axis = normalize_axis(in.integer("axis", 0), std::ssize(dims));
  const Reals given = in.has(1) ? in.unroller.runner().values_of(in[1].tensor()) : Reals{1};
  const bool is_one_size = !in.has(1) || in.dims_of(in[1]).empty();
  const auto extent = static_cast<double>(dims[axis]);
  if (is_one_size ? given[0] < 1
                  : std::reduce(given.begin(), given.end()) != extent ||
                        std::ranges::any_of(given, [](double it) { return it < 0; }))
    fail("split must cut an extent of {}, not be [{}]", extent, joined(given));
  Held parts{{}, true};
  for (int64_t start = 0; is_one_size ? start < dims[axis] : parts.tensors.size() < given.size();) {
    const int64_t end =
        start + std::llround(std::min(given[is_one_size ? 0 : parts.tensors.size()], extent));
    const std::string axes = in.unroller.integers({1}, {axis});
    const std::string part = in.unroller.emit(
        "Slice", {in[0].tensor(), in.unroller.integers({1}, {std::exchange(start, end)}),
                  in.unroller.integers({1}, {end}), axes});
    parts.tensors.push_back(in.has(1) || in.integer("keepdims", 1) != 0
                                ? part
                                : in.unroller.emit("Squeeze", {part, axes}));
  }
  return {parts};
}

Helds concat_from_sequence(const ControlCall& in) {
  const int64_t axis = in.attributes.integer("axis");
  if (in.integer("new_axis", 0) != 0) return {in.stacked(in.sequence(0), axis)};
  return {{{in.unroller.emit("Concat", in.sequence(0), {{"axis", axis}})}}};
}

Helds construct_sequence(const ControlCall& in) {
  Held all{{}, true};
  for (const Held& each : in.from(0, in.arguments.size())) all.tensors.push_back(each.tensor());
  return {all};
}

Helds item_of_sequence(const ControlCall& in) {
  const Strings& items = in.sequence(0);
  return {{{items[in.position(1, std::ssize(items), std::ssize(items) - 1)]}}};
}

Helds insert_in_sequence(const ControlCall& in) {
  Strings items = in.sequence(0);
  const int64_t length = std::ssize(items);
  items.insert(items.begin() + (in.has(2) ? in.position(2, length, length) : length),
               in[1].tensor());
  return {{items, true}};
}

Helds erase_from_sequence(const ControlCall& in) {
  Strings items = in.sequence(0);
  const int64_t length = std::ssize(items);
  if (length == 0) fail("the sequence must not be empty");
  items.erase(items.begin() + (in.has(1) ? in.position(1, length, length - 1) : length - 1));
  return {{items, true}};
}

bool holds_something(const ControlCall& in) {
  return in.has(0) && (in[0].is_a_sequence || !in[0].tensors.empty());
}

Helds element_of_optional(const ControlCall& in) {
  if (!holds_something(in)) fail("the optional must not be empty");
  return {{in[0].tensors, in[0].is_a_sequence}};
}

struct ControlStep {
  std::string_view name;
  Helds (*run)(const ControlCall&);
};

constexpr std::array<ControlStep, 15> kControlSteps{{
    {"If", run_if},
    {"Loop", run_loop},
    {"Scan", run_scan},
    {"SequenceMap", map_sequence},
    {"SplitToSequence", split_to_sequence},
    {"ConcatFromSequence", concat_from_sequence},
    {"SequenceConstruct", construct_sequence},
    {"SequenceEmpty", [](const ControlCall&) { return Helds{{{}, true}}; }},
    {"SequenceAt", item_of_sequence},
    {"SequenceInsert", insert_in_sequence},
    {"SequenceErase", erase_from_sequence},
    {"SequenceLength",
     [](const ControlCall& in) {
       return Helds{{{in.unroller.integers({}, {std::ssize(in.sequence(0))})}}};
     }},
    {"Optional",
     [](const ControlCall& in) {
       return Helds{
           {in.has(0) ? in[0].tensors : Strings(), in.has(0) && in[0].is_a_sequence, true}};
     }},
    {"OptionalHasElement",
     [](const ControlCall& in) { return Helds{in.boolean(holds_something(in))}; }},
    {"OptionalGetElement", element_of_optional},
}};

}  // namespace

std::span<const std::string_view> control_steps() {
  static constexpr auto kNames = [] {
    std::array<std::string_view, kControlSteps.size()> names;
    std::ranges::transform(kControlSteps, names.begin(), &ControlStep::name);
    return names;
  }();
  return kNames;
}

std::vector<Held> run_control_step(Unroller& unroller, const Step& step,
                                   const Unroller::Arguments& arguments) {
  return std::ranges::find(kControlSteps, step.op, &ControlStep::name)
      ->run({unroller, step.attributes, arguments});
}

}  // namespace tensorvet
