#include "properties/graphs/operator_odds.hpp"

#include <algorithm>

namespace tensorvet {
namespace {

// A fused kernel rearranges its operands, does its main work, and ends on elementwise steps.
enum class Stage : uint8_t { prologue, core, epilogue };

struct CommonOperator {
  std::string_view name;
  Stage stage;
  uint32_t weight;
  int64_t min_rank = 0;
  int64_t max_rank = kMaxRank;
};

constexpr std::array<CommonOperator, 22> kCommonOperators{{
    {"Relu", Stage::epilogue, 3},       {"Add", Stage::epilogue, 8},
    {"Mul", Stage::epilogue, 4},        {"Sub", Stage::epilogue, 1},
    {"Div", Stage::epilogue, 2},        {"Clip", Stage::epilogue, 1},
    {"Sigmoid", Stage::epilogue, 1},    {"BatchNormalization", Stage::epilogue, 2, 2},
    {"Transpose", Stage::prologue, 7},  {"Reshape", Stage::prologue, 3},
    {"Pad", Stage::prologue, 5, 1},     {"Cast", Stage::prologue, 3},
    {"Slice", Stage::prologue, 1, 1},   {"Concat", Stage::prologue, 1, 1},
    {"MatMul", Stage::core, 6, 1},      {"Gemm", Stage::core, 3, 2, 2},
    {"Conv", Stage::core, 5, 3},        {"MaxPool", Stage::core, 4, 3},
    {"AveragePool", Stage::core, 2, 3}, {"ReduceMean", Stage::core, 1},
    {"Softmax", Stage::core, 1, 1},     {"LayerNormalization", Stage::core, 1, 1},
}};

constexpr uint32_t kFavouredStageFactor = 5;
constexpr uint32_t kEvenWeight = 2;
constexpr uint32_t kRepeatWeight = 6;

const CommonOperator* as_common(const Operator* op) {
  if (op == nullptr) return nullptr;
  const auto* const found = std::ranges::find(kCommonOperators, op->name, &CommonOperator::name);
  return found == kCommonOperators.end() ? nullptr : found;
}

}  // namespace

OperatorOdds::OperatorOdds(const Domain& domain) {
  for (const CommonOperator& common : kCommonOperators) {
    std::ranges::copy_if(domain.operators, std::back_inserter(entries_),
                         [&](const Domain::Entry& entry) { return entry.op->name == common.name; });
  }
  common_ = entries_.size();
  std::ranges::copy_if(domain.operators, std::back_inserter(entries_),
                       [](const Domain::Entry& entry) { return as_common(entry.op) == nullptr; });
}

// The answer is the operator's place, so it stays the same when the step before is shrunk away.
const Domain::Entry& OperatorOdds::draw(Choices& choices, const Operator* previous,
                                        const Tensor& tensor) const {
  const CommonOperator* before = as_common(previous);
  // Optimisers also fold neighbours of one kind, and an operator that follows itself most of all.
  const bool stays =
      choices.chance("same stage", 35) && before != nullptr && before->stage != Stage::core;
  const Stage favoured = stays                                                   ? before->stage
                         : before == nullptr || before->stage == Stage::epilogue ? Stage::prologue
                         : before->stage == Stage::prologue                      ? Stage::core
                                                                                 : Stage::epilogue;
  std::vector<Band> bands;
  uint32_t total = 0;
  for (size_t i = 0; i < common_; ++i) {
    const CommonOperator& common = *as_common(entries_[i].op);
    const bool fits = entries_[i].dtypes.contains(tensor.dtype()) &&
                      tensor.rank() >= common.min_rank && tensor.rank() <= common.max_rank;
    const uint32_t weight = !stays              ? common.weight
                            : &common == before ? kRepeatWeight
                                                : kEvenWeight;
    bands.push_back(
        {i, i, !fits ? 0 : weight * (common.stage == favoured ? kFavouredStageFactor : 1)});
    total += bands.back().weight;
  }
  if (common_ < entries_.size()) bands.push_back({common_, entries_.size() - 1, 1 + total / 4});
  return entries_[choices.banded("operator", bands, entries_.size() - 1)];
}

}  // namespace tensorvet
