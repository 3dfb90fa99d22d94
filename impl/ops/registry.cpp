#include "ops/core/registry.hpp"

#include "base/spelling.hpp"

#include <unordered_map>

// One line for each operator: the function in tensorvet::ops that defines it.
#define TENSORVET_OPERATORS(X)  \
  X(add)                        \
  X(sub)                        \
  X(mul)                        \
  X(div)                        \
  X(max)                        \
  X(min)                        \
  X(neg)                        \
  X(abs)                        \
  X(exp)                        \
  X(relu)                       \
  X(sigmoid)                    \
  X(where)                      \
  X(cast)                       \
  X(reduce_sum)                 \
  X(reduce_mean)                \
  X(reduce_max)                 \
  X(softmax)                    \
  X(matmul)                     \
  X(reshape)                    \
  X(transpose)                  \
  X(expand)                     \
  X(concat)                     \
  X(slice)                      \
  X(gather)                     \
  X(sign)                       \
  X(ceil)                       \
  X(floor)                      \
  X(round)                      \
  X(reciprocal)                 \
  X(sqrt)                       \
  X(log)                        \
  X(sin)                        \
  X(cos)                        \
  X(tanh)                       \
  X(erf)                        \
  X(is_nan)                     \
  X(is_inf)                     \
  X(logical_not)                \
  X(identity)                   \
  X(leaky_relu)                 \
  X(prelu)                      \
  X(elu)                        \
  X(hard_sigmoid)               \
  X(hard_swish)                 \
  X(softplus)                   \
  X(gelu)                       \
  X(clip)                       \
  X(log_softmax)                \
  X(mod)                        \
  X(pow)                        \
  X(sum)                        \
  X(mean)                       \
  X(equal)                      \
  X(less)                       \
  X(less_or_equal)              \
  X(greater)                    \
  X(greater_or_equal)           \
  X(logical_and)                \
  X(logical_or)                 \
  X(logical_xor)                \
  X(reduce_min)                 \
  X(reduce_prod)                \
  X(reduce_l1)                  \
  X(reduce_l2)                  \
  X(reduce_sum_square)          \
  X(reduce_log_sum_exp)         \
  X(arg_max)                    \
  X(arg_min)                    \
  X(cum_sum)                    \
  X(top_k)                      \
  X(flatten)                    \
  X(squeeze)                    \
  X(unsqueeze)                  \
  X(tile)                       \
  X(split)                      \
  X(pad)                        \
  X(trilu)                      \
  X(shape)                      \
  X(gather_elements)            \
  X(gather_nd)                  \
  X(scatter_elements)           \
  X(scatter_nd)                 \
  X(gemm)                       \
  X(one_hot)                    \
  X(non_zero)                   \
  X(constant)                   \
  X(constant_of_shape)          \
  X(range)                      \
  X(conv)                       \
  X(conv_transpose)             \
  X(max_pool)                   \
  X(average_pool)               \
  X(global_average_pool)        \
  X(batch_normalization)        \
  X(layer_normalization)        \
  X(rms_normalization)          \
  X(group_normalization)        \
  X(instance_normalization)     \
  X(softmax_cross_entropy_loss) \
  X(rotary_embedding)           \
  X(attention)                  \
  X(quantize_linear)            \
  X(dequantize_linear)

namespace tensorvet {
namespace ops {

#define TENSORVET_DECLARE(definition) Operator definition();
TENSORVET_OPERATORS(TENSORVET_DECLARE)

}  // namespace ops

std::span<const Operator> all_operators() {
#define TENSORVET_DEFINE(definition) ops::definition(),
  static const std::vector<Operator> kOperators{TENSORVET_OPERATORS(TENSORVET_DEFINE)};
  return kOperators;
}

namespace {

std::unordered_map<std::string_view, const Operator*>& operators_by_name() {
  static auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> onnx;
    for (const Operator& op : all_operators()) onnx[op.name] = &op;
    return onnx;
  }();
  return by_name;
}

}  // namespace

void register_operator_of_specs(const Operator& op) { operators_by_name()[op.name] = &op; }

const Operator* find_operator(std::string_view name) {
  const auto found = operators_by_name().find(name);
  return found == operators_by_name().end() ? nullptr : found->second;
}

const Operator& operator_named(std::string_view name) {
  const Operator* op = find_operator(name);
  if (op == nullptr) {
    fail("unknown operator '{}'{}; `tensorvet list ops` names them all", name,
         did_you_mean(name, all_operators(), &Operator::name));
  }
  return *op;
}

}  // namespace tensorvet
