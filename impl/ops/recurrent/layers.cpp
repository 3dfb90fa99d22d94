#include <algorithm>

#include "ops/core/body.hpp"
#include "ops/core/registry.hpp"
#include "ops/draw/draw.hpp"

// RNN, GRU and LSTM. They differ in their cell, and share the rest.

namespace tensorvet::ops {
namespace {

enum RecurrentInput : uint8_t { kW = 1, kR, kB, kLengths, kInitialH, kInitialC, kPeepholes };

constexpr int64_t kMostTimeSteps = 1 << 12;

// Each activation in turn takes the next alpha and beta that it has a use for.
class Activations {
 public:
  Activations(const Call& in, const Strings& usual, int64_t directions) : in_(in) {
    Strings names;
    for (int64_t i = 0; i < directions; ++i) names.insert(names.end(), usual.begin(), usual.end());
    const size_t needed = names.size();
    if (in.attributes.has("activations")) names = in.attributes.get<Strings>("activations");
    if (names.size() < needed)
      fail("activations must have {} entries, not {}", needed, to_string(names));
    std::map<std::string, size_t> taken;
    for (const std::string& name : names) {
      const bool is_own = name == "Affine" || name == "ScaledTanh";
      if (!is_own && !operator_named(name).elementwise) fail("{} is no activation", name);
      Attributes& given = all_.emplace_back(name, Attributes()).second;
      for (const std::string parameter : {"alpha", "beta"}) {
        const std::string list = "activation_" + parameter;
        const bool is_used = is_own || std::ranges::count(operator_named(name).attributes,
                                                          parameter, &AttributeSpec::name) > 0;
        if (is_used && in.attributes.has(list) &&
            taken[list] < in.attributes.get<Reals>(list).size())
          given.set(parameter, in.attributes.get<Reals>(list)[taken[list]++]);
      }
    }
  }

  Term clipped(Term x) const {
    return in_.attributes.has("clip") ? x.then("Clip", {-in_.real("clip"), in_.real("clip")}) : x;
  }

  Term apply(size_t position, Term x) const {
    const auto& [name, given] = all_[position];
    if (name == "Affine") return given.real("alpha") * x + given.real("beta");
    if (name == "ScaledTanh") return given.real("alpha") * (given.real("beta") * x).then("Tanh");
    return x.then(name, {}, given);
  }

 private:
  const Call& in_;
  std::vector<std::pair<std::string, Attributes>> all_;
};

// One direction's weights.
struct Cell {
  // Of one gate, as the input and a state contribute to it.
  Term from_input(Term projected, int64_t gate) const {
    return projected.slice(1, gate * hidden, (gate + 1) * hidden);
  }
  Term from_state(Term h, int64_t gate) const {
    return matrix_product(h, from_input(recurrent, gate)) + from_input(recurrent_bias, gate);
  }
  Term sum(Term projected, Term h, int64_t gate) const {
    return from_input(projected, gate) + from_state(h, gate);
  }
  Term activated(size_t which, Term x) const {
    return activations.apply(first_activation + which, activations.clipped(x));
  }

  const Call& in;
  const Activations& activations;
  size_t first_activation;
  int64_t hidden;
  Term recurrent;  // [hidden, gates · hidden]
  Term recurrent_bias;
  Term peepholes;
};

using States = std::vector<Term>;

struct Layer {
  int64_t gates;
  size_t states;
  Strings activations;
  States (*step)(const Cell&, Term projected, const States&);
};

States step_of_rnn(const Cell& cell, Term x, const States& states) {
  return {cell.activated(0, cell.sum(x, states[0], 0))};
}

States step_of_gru(const Cell& cell, Term x, const States& states) {
  const Term h = states[0];
  const Term update = cell.activated(0, cell.sum(x, h, 0));
  const Term reset = cell.activated(0, cell.sum(x, h, 1));
  const Term recalled = cell.in.attributes.flag("linear_before_reset")
                            ? reset * cell.from_state(h, 2)
                            : cell.from_state(reset * h, 2);
  return {(1 - update) * cell.activated(1, cell.from_input(x, 2) + recalled) + update * h};
}

// The gates are input, output, forget and cell.
States step_of_lstm(const Cell& cell, Term x, const States& states) {
  const auto gate = [&](int64_t which, Term c) {
    const Term sum = cell.sum(x, states[0], which);
    return cell.activated(0,
                          cell.peepholes ? sum + cell.from_input(cell.peepholes, which) * c : sum);
  };
  const Term input = gate(0, states[1]);
  const Term forget = cell.in.attributes.flag("input_forget") ? 1 - input : gate(2, states[1]);
  const Term c = forget * states[1] + input * cell.activated(1, cell.sum(x, states[0], 3));
  // ONNX's text clips the input of every activation. Runtimes leave out this one.
  const Term shown = cell.in.reading.pick({false, true}) ? cell.activations.clipped(c) : c;
  return {gate(1, c) * cell.activations.apply(cell.first_activation + 2, shown), c};
}

const Layer& layer_of(std::string_view name) {
  static const std::map<std::string_view, Layer> kLayers{
      {"RNN", {1, 1, {"Tanh"}, step_of_rnn}},
      {"GRU", {3, 1, {"Sigmoid", "Tanh"}, step_of_gru}},
      {"LSTM", {4, 2, {"Sigmoid", "Tanh", "Tanh"}, step_of_lstm}}};
  return kLayers.at(name);
}

class Recurrence {
 public:
  explicit Recurrence(Call& in)
      : in_(in),
        layer_(layer_of(in.op.name)),
        directions_(in.word("direction") == "bidirectional" ? 2 : 1),
        hidden_(in.attributes.over({{"hidden_size", in.extents(kR, 3)[2]}}).integer("hidden_size")),
        activations_(in, layer_.activations, directions_) {
    in.extents(0, 3);
    x_ = time_first(in[0]);
    if (x_.extent(0) < 1 || x_.extent(0) > kMostTimeSteps)
      fail("x must have 1 to {} time steps, not {}", with_commas(kMostTimeSteps), x_.extent(0));
    if (layer_.states == 2 && in.attributes.has("clip")) in.certainty = Certainty::conventional;
  }

  std::vector<Term> outputs() const {
    std::vector<std::vector<Term>> by_output(1 + layer_.states);
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const std::vector<Term> own = run(direction);
      for (size_t i = 0; i < own.size(); ++i) by_output[i].push_back(own[i]);
    }
    const Term y = stacked(by_output[0], 1);
    std::vector<Term> results{in_.attributes.flag("layout") ? y.transposed({2, 0, 1, 3}) : y};
    for (size_t i = 1; i < by_output.size(); ++i)
      results.push_back(time_first(stacked(by_output[i], 0)));
    return results;
  }

 private:
  // It also turns the states, and turns them back.
  Term time_first(Term x) const {
    return in_.attributes.flag("layout") ? x.transposed({1, 0, 2}) : x;
  }

  Term or_zeros(size_t input, const Dims& dims) const {
    return in_.has(input) ? in_.shaped(input, dims) : in_.g.filled(dims, 0, x_.dtype());
  }

  // Every step's h, and then the last states.
  std::vector<Term> run(int64_t direction) const {
    const int64_t batch = x_.extent(1);
    const int64_t width = layer_.gates * hidden_;
    const auto own = [&](Term all) { return all.at(0, direction); };
    const Term biases = own(or_zeros(kB, {directions_, 2 * width})).unsqueezed({0});
    const Term projected =
        matrix_product(x_, own(in_.shaped(kW, {directions_, width, x_.extent(2)})).flipped()) +
        biases.slice(1, 0, width);
    const Cell cell{in_,
                    activations_,
                    direction * layer_.activations.size(),
                    hidden_,
                    own(in_.shaped(kR, {directions_, width, hidden_})).flipped(),
                    biases.slice(1, width, 2 * width),
                    in_.has(kPeepholes)
                        ? own(in_.shaped(kPeepholes, {directions_, 3 * hidden_})).unsqueezed({0})
                        : Term()};
    States states;
    for (size_t i = 0; i < layer_.states; ++i) {
      states.push_back(own(time_first(or_zeros(
          kInitialH + i, in_.attributes.flag("layout") ? Dims{batch, directions_, hidden_}
                                                       : Dims{directions_, batch, hidden_}))));
    }
    const bool runs_backwards = direction == 1 || in_.word("direction") == "reverse";
    std::vector<Term> shown(x_.extent(0));
    for (int64_t i = 0; i < std::ssize(shown); ++i) {
      const int64_t time = runs_backwards ? std::ssize(shown) - 1 - i : i;
      const States next = layer_.step(cell, projected.at(0, time), states);
      const Term is_live = in_.has(kLengths) ? in_.shaped(kLengths, {batch}).unsqueezed({1}) >
                                                   static_cast<double>(time)
                                             : Term();
      for (size_t k = 0; k < next.size(); ++k)
        states[k] = is_live ? pick(is_live, next[k], states[k]) : next[k];
      shown[time] = is_live ? pick(is_live, next[0], 0) : next[0];
    }
    states.insert(states.begin(), stacked(shown, 0));
    return states;
  }

  Call& in_;
  const Layer& layer_;
  int64_t directions_;
  int64_t hidden_;
  Activations activations_;
  Term x_;  // [time, batch, input]
};

void draw_activations(Draw& draw, size_t count) {
  Strings names;
  Reals alphas;
  Reals betas;
  while (names.size() < count) {
    names.emplace_back(
        draw.choices().pick("activation", std::array{"Tanh", "Sigmoid", "Relu", "Softsign",
                                                     "HardSigmoid", "LeakyRelu", "ScaledTanh"}));
    if (names.back() == "HardSigmoid" || names.back() == "ScaledTanh")
      betas.push_back(0.25 * static_cast<double>(names.size()));
    if (names.back() == "LeakyRelu" || names.back() == "HardSigmoid" ||
        names.back() == "ScaledTanh")
      alphas.push_back(0.125 * static_cast<double>(names.size()));
  }
  draw.attributes.set("activations", names);
  if (!alphas.empty()) draw.attributes.set("activation_alpha", alphas);
  if (!betas.empty()) draw.attributes.set("activation_beta", betas);
}

// A bound grows with each step and with the hidden size, so the long axes are the other two.
void draw_layer(Draw& draw, const Layer& layer) {
  Choices& choices = draw.choices();
  const int64_t steps = draw.few("time steps", 4);
  const int64_t hidden =
      choices.chance("wide state", 10) ? draw.few("hidden size", 17) : draw.few("hidden size", 4);
  const int64_t directions =
      draw.word("direction", {"forward", "reverse", "bidirectional"}) == "bidirectional" ? 2 : 1;
  const bool batch_first = choices.chance("a layout", 30) && draw.flag("layout", false);
  const int64_t batch = draw.positive_extent();
  const int64_t features = draw.positive_extent();
  const int64_t width = layer.gates * hidden;
  const Values range = draw.mostly(Values::small);
  const auto add = [&](const Dims& dims) { draw.tensor(draw.dtype(), dims, range); };
  draw.set("hidden_size", hidden);
  add(batch_first ? Dims{batch, steps, features} : Dims{steps, batch, features});
  add({directions, width, features});
  add({directions, width, hidden});
  if (draw.gives("bias given", 60)) add({directions, 2 * width});
  if (draw.gives("lengths given", 35)) draw.list(draw.lengths(batch, steps), DType::int32);
  for (size_t i = 0; i < layer.states; ++i) {
    if (draw.gives("state given"))
      add(batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden});
  }
  if (layer.states == 2 && draw.gives("peepholes given", 30)) add({directions, 3 * hidden});
  if (choices.chance("clipped", 20)) draw.real("clip", {0.5, 2});
  if (choices.chance("activations given", 25))
    draw_activations(draw, directions * layer.activations.size());
  draw.outputs = choices.between("outputs", 1, 1 + static_cast<int64_t>(layer.states));
}

template <size_t kStates>
Operator recurrent_layer(std::string_view name, void (*draw)(Draw&),
                         std::vector<AttributeSpec> attributes) {
  attributes.insert(attributes.end(),
                    {{"activation_alpha", AttributeType::reals},
                     {"activation_beta", AttributeType::reals},
                     {"activations", AttributeType::strings},
                     {"clip", AttributeType::real},
                     word_spec("direction", {"forward", "reverse", "bidirectional"}),
                     integer_spec("hidden_size"),
                     flag_spec("layout", false)});
  std::vector<Operand> operands{{"x"},
                                {"w"},
                                {"r"},
                                omissible({"b"}),
                                omissible(index_operand("sequence_lens", {DType::int32})),
                                omissible({"initial_h"})};
  if (kStates == 2) operands.insert(operands.end(), {omissible({"initial_c"}), omissible({"p"})});
  return differentiable({.name = name,
                         .dtypes = kFloats,
                         .operands = std::move(operands),
                         .attributes = std::move(attributes),
                         .draw = draw,
                         .infer = infer_like_first<1 + kStates>,
                         .has_optional_outputs = true,
                         .breaches = {breach::longer(kW, 1, "w must have shape"),
                                      breach::longer(kInitialH, 2, "initial_h must have shape"),
                                      breach::rank(0, 2, "must have rank 3")}},
                        [](Call& in) { return Recurrence(in).outputs(); });
}

}  // namespace

Operator rnn() {
  return recurrent_layer<1>("RNN", [](Draw& draw) { draw_layer(draw, layer_of("RNN")); }, {});
}

Operator gru() {
  const auto draw = [](Draw& call) {
    draw_layer(call, layer_of("GRU"));
    call.flag("linear_before_reset", false);
  };
  return recurrent_layer<1>("GRU", draw, {flag_spec("linear_before_reset", false)});
}

Operator lstm() {
  const auto draw = [](Draw& call) {
    draw_layer(call, layer_of("LSTM"));
    call.flag("input_forget", false);
  };
  return recurrent_layer<2>("LSTM", draw, {flag_spec("input_forget", false)});
}

}  // namespace tensorvet::ops
