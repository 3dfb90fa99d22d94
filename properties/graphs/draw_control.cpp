#include "properties/graphs/draw_control.hpp"

#include "ops/control/unroll.hpp"

namespace tensorvet {
namespace {

constexpr std::array<std::string_view, 4> kArithmetic{"Add", "Sub", "Max", "Mul"};
constexpr DTypeSet kControlDTypes{DType::float32, DType::float64, DType::int32, DType::int64};

DTypeSet dtypes_for_control(const Domain& domain) {
  DTypeSet dtypes = kControlDTypes;
  for (const std::string_view op : kArithmetic) dtypes = dtypes & domain.dtypes_of(op);
  return dtypes;
}

// Each construct takes a tensor and gives one of the same shape. Its other results are observed.
class ControlDrawer {
 public:
  ControlDrawer(Choices& choices, DType dtype) : choices_(choices), dtype_(dtype) {
    dims_.resize(choices.between(kRankQuestion, 1, 3));
    for (int64_t& extent : dims_) extent = choices.between(kExtentQuestion, 1, 4);
  }

  Case draw() && {
    constexpr std::array kConstructs{&ControlDrawer::branch, &ControlDrawer::loop,
                                     &ControlDrawer::scan, &ControlDrawer::sequence,
                                     &ControlDrawer::optional};
    std::string x = data(dims_);
    for (int64_t left = choices_.between("constructs", 1, 3); left > 0; --left) {
      const Choices::Scope scope(choices_, left);
      x = (this->*choices_.pick("construct", kConstructs))(x);
    }
    case_.observe.push_back(x);
    case_.variant = choices_.upto("variant", 255);
    return std::move(case_);
  }

 private:
  std::string fresh_name(std::string_view stem) { return formatted("{}{}", stem, names_++); }

  std::string input(std::string_view stem, const Tensor& tensor) {
    case_.inputs.push_back(
        {.name = fresh_name(stem), .tensor = tensor, .constant = choices_.chance("constant", 40)});
    return case_.inputs.back().name;
  }

  std::string data(const Dims& dims) {
    Dims values;
    for (const uint64_t level : choices_.many("element", element_count(dims), 6))
      values.push_back(std::array{1, 2, 3, 0, -1, -2, -3}[level]);
    return input("x", is_float(dtype_)
                          ? Tensor::from_reals(dtype_, dims, Reals(values.begin(), values.end()))
                          : Tensor::from_integers(dtype_, dims, values));
  }

  std::string scalar(std::string_view stem, DType dtype, int64_t value) {
    return input(stem, Tensor::from_integers(dtype, {}, Dims{value}));
  }

  std::string add(std::vector<Step>& steps, std::string_view op, Strings inputs,
                  Attributes attributes = {}) {
    steps.push_back({std::string(op), std::move(attributes), std::move(inputs), {fresh_name("t")}});
    return steps.back().outputs.front();
  }

  std::string add(std::string_view op, Strings inputs, Attributes attributes = {}) {
    return add(case_.steps, op, std::move(inputs), std::move(attributes));
  }

  std::string arithmetic(Graph& graph, const std::string& a, const std::string& b) {
    return add(graph.steps, choices_.pick("arithmetic", kArithmetic), {a, b});
  }

  std::string parameter(Graph& graph, std::string_view stem, DType dtype, bool is_scalar = false) {
    graph.inputs.push_back({fresh_name(stem), dtype, !is_scalar});
    return graph.inputs.back().name;
  }

  static Subgraph shared(Graph graph) { return {std::make_shared<const Graph>(std::move(graph))}; }

  void observe_another_output() {
    case_.observe.push_back(case_.steps.back().outputs.emplace_back(fresh_name("all")));
  }

  int64_t spelled(int64_t axis, int64_t count) {
    return choices_.chance("from the end", 35) ? axis - count : axis;
  }

  std::string branch(const std::string& x) {
    const std::string other = data(dims_);
    Attributes branches;
    for (const std::string_view name : {"then_branch", "else_branch"}) {
      Graph graph;
      graph.outputs = {name == "then_branch" ? arithmetic(graph, x, other)
                                             : arithmetic(graph, x, x)};
      branches.set(name, shared(std::move(graph)));
    }
    return add("If", {scalar("condition", DType::boolean, choices_.between("condition", 0, 1))},
               branches);
  }

  // It ends by its count of trips, by its condition, or by whichever comes first.
  std::string loop(const std::string& x) {
    const size_t ending = choices_.weighted("ending", {2, 1, 2});
    const int64_t trips = std::array{2, 1, 3, 0}[choices_.upto("trips", ending == 1 ? 2 : 3)];
    const bool starts = ending == 0 || !choices_.chance("never starts", 15);
    Graph body;
    const std::string trip = parameter(body, "i", DType::int64, true);
    const std::string goes_on = parameter(body, "goes_on", DType::boolean, true);
    const std::string state = parameter(body, "state", dtype_);
    body.outputs = {
        ending == 0
            ? add(body.steps, "Identity", {goes_on})
            : add(body.steps, "Less",
                  {trip, scalar("last", DType::int64, choices_.between("last trip", 0, 2))}),
        arithmetic(body, state,
                   choices_.chance("uses the trip", 40)
                       ? add(body.steps, "Cast", {trip}, {{"to", onnx_code(dtype_)}})
                       : x)};
    const bool shows_each = choices_.chance("scan output", 50) && trips > 0 && starts;
    if (shows_each)
      body.outputs.push_back(
          add(body.steps, "Identity",
              {choices_.chance("before the step", 50) ? state : body.outputs[1]}));
    const std::string result =
        add("Loop",
            {ending == 1 ? "" : scalar("trips", DType::int64, trips),
             ending == 0 ? "" : scalar("starts", DType::boolean, starts ? 1 : 0), x},
            {{"body", shared(std::move(body))}});
    if (shows_each) observe_another_output();
    return result;
  }

  std::string scan(const std::string& x) {
    const int64_t rank = std::ssize(dims_) + 1;
    const int64_t axis = choices_.between("axis", 0, rank - 1);
    Dims dims = dims_;
    dims.insert(dims.begin() + axis, choices_.between("length", 1, 4));
    Graph body;
    const std::string state = parameter(body, "state", dtype_);
    body.outputs = {arithmetic(body, state, parameter(body, "item", dtype_))};
    body.outputs.push_back(add(body.steps, "Identity", {body.outputs[0]}));
    const std::string result = add(
        "Scan", {x, data(dims)},
        {{"body", shared(std::move(body))},
         {"num_scan_inputs", 1},
         {"scan_input_axes", Dims{spelled(axis, rank)}},
         {"scan_input_directions", Dims{choices_.between("backwards", 0, 1)}},
         {"scan_output_axes", Dims{spelled(choices_.between("output axis", 0, rank - 1), rank)}},
         {"scan_output_directions", Dims{choices_.between("prepends", 0, 1)}}});
    observe_another_output();
    return result;
  }

  // Splits x, and observes how many parts there are.
  std::string split_and_joined(const std::string& x) {
    const int64_t rank = std::ssize(dims_);
    const int64_t axis = choices_.between("axis", 0, rank - 1);
    const size_t form = choices_.upto("split", 3);
    const int64_t first = choices_.between("first part", 1, dims_[axis]);
    Strings inputs{x};
    if (form == 2) inputs.push_back(scalar("split", DType::int64, first));
    if (form == 3)
      inputs.push_back(input(
          "split", Tensor::from_integers(DType::int64, {2}, Dims{first, dims_[axis] - first})));
    const std::string parts = add("SplitToSequence", inputs,
                                  {{"axis", spelled(axis, rank)}, {"keepdims", form == 1 ? 0 : 1}});
    case_.observe.push_back(add("SequenceLength", {parts}));
    return add("ConcatFromSequence", {parts},
               {{"axis", spelled(axis, rank)}, {"new_axis", form == 1 ? 1 : 0}});
  }

  std::string sequence(const std::string& x) {
    if (choices_.chance("split", 35)) return split_and_joined(x);
    int64_t length = choices_.chance("starts empty", 25) ? 0 : 2;
    std::string items = length == 0 ? add("SequenceEmpty", {}, {{"dtype", onnx_code(dtype_)}})
                                    : add("SequenceConstruct", {x, data(dims_)});
    const auto position = [&](int64_t most) {
      return scalar("position", DType::int64, choices_.between("position", -length, most));
    };
    for (int64_t edits = choices_.between("edits", 1, 3); edits > 0; --edits) {
      const bool erases = choices_.chance("erases", 35) && length > 1;
      Strings inputs{items};
      if (!erases) inputs.push_back(length == 0 ? x : data(dims_));
      if (choices_.chance("position given", 70))
        inputs.push_back(position(erases ? length - 1 : length));
      items = add(erases ? "SequenceErase" : "SequenceInsert", inputs);
      length += erases ? -1 : 1;
    }
    if (choices_.chance("mapped", 30)) {
      Graph body;
      const std::string item = parameter(body, "item", dtype_);
      body.outputs = {arithmetic(body, item, parameter(body, "shared", dtype_))};
      items = add("SequenceMap", {items, x}, {{"body", shared(std::move(body))}});
    }
    case_.observe.push_back(add("ConcatFromSequence", {items}, {{"axis", 0}, {"new_axis", 1}}));
    return add("SequenceAt", {items, position(length - 1)});
  }

  std::string optional(const std::string& x) {
    const std::string held = add("Optional", {x});
    case_.observe.push_back(add("OptionalHasElement", {held}));
    return add("OptionalGetElement", {held});
  }

  Choices& choices_;
  DType dtype_;
  Dims dims_;
  Case case_;
  int names_ = 0;
};

}  // namespace

bool can_draw_control(const Domain& domain) {
  const Capabilities& backend = *domain.backend;
  const auto covers_it = [](const OperatorSupport& support) {
    return support.covers(control_steps().front());
  };
  return (backend.decomposes || backend.onnx) &&
         std::ranges::any_of(backend.operators, covers_it) && !dtypes_for_control(domain).empty();
}

Case draw_control_graph(Choices& choices, const Domain& domain) {
  return ControlDrawer(choices, draw_dtype(choices, kDTypeQuestion, dtypes_for_control(domain)))
      .draw();
}

}  // namespace tensorvet
