#include "models/node_run.hpp"

#include <algorithm>

#include "judge/judge.hpp"
#include "models/pieces.hpp"
#include "ops/core/registry.hpp"

namespace tensorvet {
namespace {

// A kernel on cuda-host, which is the slowest, does this much in a case's time.
constexpr double kWorkInACase = 1e7;

bool is_wrong(const Verdict& verdict) {
  return verdict.failure && verdict.failure->kind != Kind::convention;
}

std::vector<Tensor> of_the_reference(const std::vector<Piece>& pieces,
                                     const std::vector<TensorType>& types) {
  std::vector<Tensor> results;
  results.reserve(types.size());
  for (const TensorType& type : types) results.emplace_back(type.dtype, type.shape.extents());
  for (const Piece& piece : pieces) {
    const Expected expected =
        expect(piece.the_case, [](const Step&, DType) { return Arithmetic{.values_only = true}; });
    for (size_t i = 0; i < results.size(); ++i)
      piece.part_of(results[i]).assign(rounded(expected[i]));
  }
  return results;
}

// No backend may be sent it. Later nodes still need its result, as a language model's last product
// needs its transposed embeddings.
std::optional<NodeRun> run_if_oversized(const Case& node, double& spare_work) {
  const Step& step = node.steps.front();
  const Operator& op = operator_named(step.op);
  const InputTypes inputs = input_types_of(node);
  const TensorType result = infer(op, inputs, step.attributes, step.outputs.size()).front();
  if (result.shape.element_count().value_or(0) <= kMaxEvaluatedElements) return std::nullopt;
  const double work = work_of(op, inputs, {result});
  if (work > spare_work) return std::nullopt;
  const std::vector<Piece> pieces = pieces_of(node, result.shape.extents());
  if (!pieces.front().axis) return std::nullopt;
  spare_work -= work;
  return NodeRun{{.unsupported = formatted("its result has more than {} elements",
                                           with_commas(kMaxEvaluatedElements))},
                 work,
                 of_the_reference(pieces, {result})};
}

class PieceByPiece {
 public:
  PieceByPiece(const Case& node, Backend& backend) : node_(node), backend_(backend) {
    const Step& step = node.steps.front();
    const CaseTypes types(node, Knowledge::full);
    for (const std::string& name : node.observe) types_.push_back(types.of(name));
    work_ = work_of(operator_named(step.op), types.inputs_of(step), types_);
    pieces_ = pieces_of(node, types_.front().shape.extents());
    // An oversized result of an earlier node can be read only in pieces.
    for (const Input& input : pieces_.front().the_case.inputs) {
      if (!input.constant) ElementBudget().spend(input.name, input.tensor.dims());
    }
  }

  NodeRun run() && {
    // First, so that a backend never sees a case that the reference refuses.
    Expected expected = expect(pieces_.front().the_case, declared_by(backend_));
    NodeRun run{.work = work_};
    const TimeAllowance allowance(backend_, work_);
    run.verdict = run_and_judge(backend_, node_, [&](const std::vector<Value>& values) {
      for (size_t i = 0; i < values.size(); ++i) {
        if (!compare_type("", types_[i].dtype, types_[i].shape.extents(), values[i]))
          run.results.push_back(std::get<Tensor>(values[i]));
      }
      return judge(std::move(expected), values, run.results.size() == values.size());
    });
    if (run.results.size() < types_.size() || is_wrong(run.verdict))
      run.results = of_the_reference(pieces_, types_);
    return run;
  }

 private:
  Verdict judge(Expected expected, const std::vector<Value>& values, bool has_its_types) const {
    if (pieces_.front().axis && !has_its_types)
      return {
          compare_type(node_.observe[0], types_[0].dtype, types_[0].shape.extents(), values[0])};
    Verdict whole{.vacuous = true};
    for (const Piece& piece : pieces_) {
      const auto expect_with = [&](const Loosen& loosen) {
        return expect(piece.the_case, declared_by(backend_, loosen));
      };
      if (&piece != pieces_.data()) expected = expect_with({});
      const std::vector<Value> parts =
          piece.axis ? std::vector<Value>{piece.part_of(std::get<Tensor>(values[0]))} : values;
      Verdict verdict = compare_outputs(piece.the_case, expected, parts, expect_with);
      whole.judged_elements += verdict.judged_elements;
      whole.undetermined_elements += verdict.undetermined_elements;
      whole.vacuous = whole.vacuous && verdict.vacuous;
      whole.is_loose = whole.vacuous && (whole.is_loose || verdict.is_loose);
      if (!verdict.failure) continue;
      if (piece.axis)
        verdict.failure->summary += formatted("; that is within positions {} to {} of axis {}",
                                              piece.begin, piece.end - 1, *piece.axis);
      whole.failure = std::move(verdict.failure);
      if (is_wrong(whole)) break;
    }
    return whole;
  }

  const Case& node_;
  Backend& backend_;
  std::vector<TensorType> types_;  // Of what is observed.
  std::vector<Piece> pieces_;
  double work_;
};

}  // namespace

TimeAllowance::TimeAllowance(Backend& backend, double work) : backend_(backend) {
  backend.scale_time_limit(1 + work / kWorkInACase);
}

NodeRun run_node(const Case& node, Backend& backend, double& spare_work) {
  if (std::optional<NodeRun> run = run_if_oversized(node, spare_work)) return std::move(*run);
  return PieceByPiece(node, backend).run();
}

}  // namespace tensorvet
