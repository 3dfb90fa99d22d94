#include "properties/graphs/draw_graph.hpp"

#include <algorithm>

#include "choices/shrink.hpp"
#include "ops/draw/draw.hpp"
#include "properties/graphs/operator_odds.hpp"

namespace tensorvet {
namespace {

constexpr size_t kAttempts = 4;  // To find a step that can use the chosen value.
constexpr int64_t kStepBudget = 1500;
constexpr int64_t kMaxResultElements = 6000;
constexpr int kMaxHiddenChain = 4;  // Carried bounds go slack.
constexpr uint32_t kLeaning = 60;

// What a shrinker can make of a step. A source of random choices always keeps it.
enum Presence : uint8_t {
  kSkipped,  // The next step uses what this one would have.
  kFrozen,   // Its results become inputs.
  kKept,
};

struct GraphValue {
  Tensor tensor;  // As the reference has it.
  const Operator* maker = nullptr;
  std::string name;  // Empty while it is an input that nothing uses.
  int hidden_chain = 0;
  bool must_be_observed = false;
  bool is_used = false;
};

// A drawn call, with the value that each input stands for, if it is not a new one.
struct Candidate {
  const Operator* op;
  Draw draw;
  std::vector<std::optional<size_t>> links;
  std::vector<ReferenceTensor> results;
};

bool can_be_linked(const Candidate& candidate, size_t input) {
  const std::optional<DrawnInput>& drawn = candidate.draw.inputs[input];
  return drawn && drawn->any_values && !candidate.op->operand_at(input).decides_shape();
}

class GraphDrawer {
 public:
  GraphDrawer(Choices& choices, const Domain& domain) : choices_(choices), odds_(domain) {
    DTypeSet offered;
    for (const Domain::Entry& entry : domain.operators) offered = offered | entry.dtypes;
    {
      const Choices::Leaning leaning(choices, kLeaning);
      dtype_ = draw_dtype(choices, kDTypeQuestion, offered);
    }
    style_ = {.budget = kStepBudget,
              .values = choices.chance("any values", 8) ? Values::any : Values::moderate,
              .may_be_empty = choices.chance("may be empty", 3)};
    Draw draw(choices, dtype_, style_);
    Dims dims(std::array{1, 2, 3, 4, 5, 0}[choices.weighted(kRankQuestion, {6, 38, 16, 34, 4, 2})]);
    for (int64_t& extent : dims) extent = draw.extent();
    values_.push_back({draw.data(dims).tensor});
  }

  Case draw() && {
    const size_t slots = 2 + choices_.weighted("steps", {12, 16, 15, 12, 10, 8, 7, 6, 5, 4, 5});
    for (size_t slot = 0; slot < slots; ++slot)
      draw_slot(slot, graph_.steps.size() + slots - slot <= 2);
    for (const GraphValue& value : values_) {
      const bool is_result = !value.name.empty() && graph_.find_input(value.name) == nullptr;
      if (is_result && (value.must_be_observed || !value.is_used))
        graph_.observe.push_back(value.name);
    }
    graph_.variant = choices_.upto("variant", 255);
    return std::move(graph_);
  }

 private:
  void draw_slot(size_t slot, bool is_needed) {
    for (size_t attempt = 0, presence = kKept;; ++attempt) {
      // Scope 0 is that of the first input.
      const Choices::Scope scope(choices_, 1 + slot * kAttempts + attempt);
      if (attempt == 0) presence = choices_.weighted(kPresence, {0, 0, 1});
      if (is_needed) presence = kKept;
      if (presence == kSkipped) return;
      if (auto candidate = draw_candidate(attempt + 1 == kAttempts)) {
        add(*candidate, presence == kKept);
        return;
      }
    }
  }

  // The last resort is a step on inputs of its own, which is always possible.
  std::optional<Candidate> draw_candidate(bool is_last_resort) {
    const size_t back =
        choices_.chance("earlier value", 15) ? choices_.upto("values back", values_.size() - 1) : 0;
    const size_t anchor = values_.size() - 1 - back;
    const Tensor& tensor = values_[anchor].tensor;
    const auto& [op, dtypes] = odds_.draw(choices_, values_[anchor].maker, tensor);
    const bool is_condition =
        tensor.dtype() == DType::boolean && op->operand_at(0).role == Operand::Role::condition;
    const DType dtype = dtypes.contains(tensor.dtype()) && !is_condition ? tensor.dtype()
                        : dtypes.contains(dtype_)                        ? dtype_
                                                                         : dtypes.members().front();
    DrawStyle style = style_;
    if (!is_last_resort) style.anchor = tensor.dims();
    Candidate candidate{op, Draw(choices_, dtype, style)};
    {
      // Where an operator is folded into itself, it is their settings that have to be combined.
      const uint32_t percent = op == values_[anchor].maker ? 80 : 25;
      const Choices::Leaning leaning(choices_,
                                     choices_.chance("any settings", percent) ? 0 : kLeaning);
      candidate.draw.call(*op);
    }
    const bool stands_alone = !link(candidate, anchor);
    // An operator that cannot be linked only makes tensors, which later steps can use.
    const bool could_be_linked = !op->operands.empty() && can_be_linked(candidate, 0);
    if (stands_alone && could_be_linked && !is_last_resort) return std::nullopt;
    if (!evaluate_into(candidate) && !is_last_resort) return std::nullopt;
    return candidate;
  }

  // Whether some input now stands for the anchor.
  bool link(Candidate& candidate, size_t anchor) {
    const auto& inputs = candidate.draw.inputs;
    candidate.links.resize(inputs.size());
    const auto fits = [&](size_t input, size_t value) {
      const std::optional<DrawnInput>& drawn = inputs[input];
      const Tensor& tensor = values_[value].tensor;
      return drawn && can_be_linked(candidate, input) && drawn->tensor.dtype() == tensor.dtype() &&
             drawn->tensor.dims() == tensor.dims();
    };
    std::vector<size_t> places;
    for (size_t input = 0; input < inputs.size(); ++input) {
      if (fits(input, anchor)) places.push_back(input);
    }
    if (places.empty()) return false;
    const size_t place =
        choices_.chance("a later operand", 30) ? choices_.pick("operand", places) : places.front();
    for (size_t input = 0; input < inputs.size(); ++input) {
      std::vector<size_t> others;
      for (size_t value = values_.size(); value-- > 0;) {
        if (fits(input, value)) others.push_back(value);
      }
      if (choices_.chance("another link", 20) && !others.empty())
        candidate.links[input] = choices_.pick("linked value", others);
    }
    candidate.links[place] = anchor;
    return true;
  }

  // Whether the results are small, and of a shape that every runtime agrees on.
  bool evaluate_into(Candidate& candidate) const {
    const auto& inputs = candidate.draw.inputs;
    std::vector<ReferenceTensor> given(inputs.size());
    std::vector<const ReferenceTensor*> arguments(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::optional<DrawnInput>& drawn = inputs[i];
      if (!drawn) continue;
      const std::optional<size_t> link = candidate.links[i];
      given[i] = to_reference(link ? values_[*link].tensor : drawn->tensor);
      arguments[i] = &given[i];
    }
    candidate.results = evaluate(*candidate.op, arguments, candidate.draw.attributes, {});
    candidate.results.resize(candidate.draw.outputs);
    return std::ranges::all_of(candidate.results, [&](const ReferenceTensor& result) {
      const int64_t size = element_count(result.dims);
      return result.shape_certainty == Certainty::specified && size <= kMaxResultElements &&
             (size > 0 || style_.may_be_empty) && std::ssize(result.dims) <= kMaxDrawnRank;
    });
  }

  std::string new_input(std::string_view stem, const Tensor& tensor, bool constant) {
    graph_.inputs.push_back({.name = formatted("{}_{}", stem, graph_.inputs.size()),
                             .tensor = tensor,
                             .constant = constant});
    return graph_.inputs.back().name;
  }

  void add(const Candidate& candidate, bool is_kept) {
    Step step{.op = std::string(candidate.op->name), .attributes = candidate.draw.attributes};
    int chain = 1;
    for (size_t i = 0; is_kept && i < candidate.links.size(); ++i) {
      const Operand& operand = candidate.op->operand_at(i);
      const bool constant = choices_.chance("constant", operand.decides_shape() ? 92 : 70);
      const std::optional<DrawnInput>& drawn = candidate.draw.inputs[i];
      const std::optional<size_t> link = candidate.links[i];
      if (!link) {
        step.inputs.push_back(drawn ? new_input(operand.name, drawn->tensor, constant) : "");
        continue;
      }
      GraphValue& value = values_[*link];
      if (value.name.empty()) value.name = new_input("x", value.tensor, false);
      value.is_used = true;
      step.inputs.push_back(value.name);
      if (!value.must_be_observed) chain = std::max(chain, value.hidden_chain + 1);
    }
    const bool observed = choices_.chance("observed", 10) || chain == kMaxHiddenChain;
    step.outputs.resize(candidate.results.size());
    // The first result is the latest value.
    for (size_t i = step.outputs.size(); i-- > 0;) {
      if (std::ranges::count(candidate.draw.omitted_outputs, i) > 0) continue;
      if (is_kept)
        step.outputs[i] =
            formatted("t{}{}", graph_.steps.size(), i == 0 ? "" : formatted("_{}", i));
      values_.push_back({rounded(candidate.results[i]), candidate.op, step.outputs[i],
                         is_kept ? chain : 0, observed});
    }
    if (is_kept) graph_.steps.push_back(std::move(step));
  }

  Choices& choices_;
  OperatorOdds odds_;
  DType dtype_;
  DrawStyle style_;
  std::vector<GraphValue> values_;
  Case graph_;
};

}  // namespace

Case draw_graph(Choices& choices, const Domain& domain) {
  return GraphDrawer(choices, domain).draw();
}

}  // namespace tensorvet
