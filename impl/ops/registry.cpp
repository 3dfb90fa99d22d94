#include "ops/core/registry.hpp"

#include <unordered_map>

#include "base/spelling.hpp"
#include "ops/sampling/taps.hpp"

// One line for each operator: the function in tensorvet::ops that defines it.
#define TENSORVET_OPERATORS(X)           \
  X(add)                                 \
  X(sub)                                 \
  X(mul)                                 \
  X(div)                                 \
  X(max)                                 \
  X(min)                                 \
  X(neg)                                 \
  X(abs)                                 \
  X(exp)                                 \
  X(relu)                                \
  X(sigmoid)                             \
  X(where)                               \
  X(cast)                                \
  X(reduce_sum)                          \
  X(reduce_mean)                         \
  X(reduce_max)                          \
  X(softmax)                             \
  X(matmul)                              \
  X(reshape)                             \
  X(transpose)                           \
  X(expand)                              \
  X(concat)                              \
  X(slice)                               \
  X(gather)                              \
  X(sign)                                \
  X(ceil)                                \
  X(floor)                               \
  X(round)                               \
  X(reciprocal)                          \
  X(sqrt)                                \
  X(log)                                 \
  X(sin)                                 \
  X(cos)                                 \
  X(tanh)                                \
  X(erf)                                 \
  X(is_nan)                              \
  X(is_inf)                              \
  X(logical_not)                         \
  X(identity)                            \
  X(leaky_relu)                          \
  X(prelu)                               \
  X(elu)                                 \
  X(hard_sigmoid)                        \
  X(hard_swish)                          \
  X(softplus)                            \
  X(gelu)                                \
  X(clip)                                \
  X(log_softmax)                         \
  X(mod)                                 \
  X(pow)                                 \
  X(sum)                                 \
  X(mean)                                \
  X(equal)                               \
  X(less)                                \
  X(less_or_equal)                       \
  X(greater)                             \
  X(greater_or_equal)                    \
  X(logical_and)                         \
  X(logical_or)                          \
  X(logical_xor)                         \
  X(reduce_min)                          \
  X(reduce_prod)                         \
  X(reduce_l1)                           \
  X(reduce_l2)                           \
  X(reduce_sum_square)                   \
  X(reduce_log_sum_exp)                  \
  X(arg_max)                             \
  X(arg_min)                             \
  X(cum_sum)                             \
  X(top_k)                               \
  X(flatten)                             \
  X(squeeze)                             \
  X(unsqueeze)                           \
  X(tile)                                \
  X(split)                               \
  X(pad)                                 \
  X(trilu)                               \
  X(shape)                               \
  X(gather_elements)                     \
  X(gather_nd)                           \
  X(scatter_elements)                    \
  X(scatter_nd)                          \
  X(gemm)                                \
  X(one_hot)                             \
  X(non_zero)                            \
  X(constant)                            \
  X(constant_of_shape)                   \
  X(range)                               \
  X(conv)                                \
  X(conv_transpose)                      \
  X(max_pool)                            \
  X(average_pool)                        \
  X(global_average_pool)                 \
  X(batch_normalization)                 \
  X(layer_normalization)                 \
  X(rms_normalization)                   \
  X(group_normalization)                 \
  X(instance_normalization)              \
  X(softmax_cross_entropy_loss)          \
  X(rotary_embedding)                    \
  X(attention)                           \
  X(quantize_linear)                     \
  X(dequantize_linear)                   \
  X(tan)                                 \
  X(asin)                                \
  X(acos)                                \
  X(atan)                                \
  X(sinh)                                \
  X(cosh)                                \
  X(asinh)                               \
  X(acosh)                               \
  X(atanh)                               \
  X(expm1)                               \
  X(log1p)                               \
  X(celu)                                \
  X(selu)                                \
  X(softsign)                            \
  X(mish)                                \
  X(swish)                               \
  X(thresholded_relu)                    \
  X(shrink)                              \
  X(swiglu)                              \
  X(geglu)                               \
  X(bitwise_and)                         \
  X(bitwise_or)                          \
  X(bitwise_xor)                         \
  X(bitwise_not)                         \
  X(bit_shift)                           \
  X(bit_cast)                            \
  X(cast_like)                           \
  X(size)                                \
  X(depth_to_space)                      \
  X(space_to_depth)                      \
  X(center_crop_pad)                     \
  X(reverse_sequence)                    \
  X(tensor_scatter)                      \
  X(compress)                            \
  X(unique)                              \
  X(non_max_suppression)                 \
  X(tf_idf_vectorizer)                   \
  X(eye_like)                            \
  X(random_normal)                       \
  X(random_uniform)                      \
  X(random_normal_like)                  \
  X(random_uniform_like)                 \
  X(bernoulli)                           \
  X(multinomial)                         \
  X(dropout)                             \
  X(reduce_log_sum)                      \
  X(cum_prod)                            \
  X(log_cum_sum_exp)                     \
  X(hardmax)                             \
  X(negative_log_likelihood_loss)        \
  X(lp_normalization)                    \
  X(lrn)                                 \
  X(mean_variance_normalization)         \
  X(global_max_pool)                     \
  X(global_lp_pool)                      \
  X(lp_pool)                             \
  X(max_unpool)                          \
  X(col2im)                              \
  X(causal_conv_with_state)              \
  X(resize)                              \
  X(grid_sample)                         \
  X(affine_grid)                         \
  X(deform_conv)                         \
  X(roi_align)                           \
  X(max_roi_pool)                        \
  X(einsum)                              \
  X(det)                                 \
  X(grouped_matmul)                      \
  X(rnn)                                 \
  X(gru)                                 \
  X(lstm)                                \
  X(linear_attention)                    \
  X(dft)                                 \
  X(stft)                                \
  X(hann_window)                         \
  X(hamming_window)                      \
  X(blackman_window)                     \
  X(mel_weight_matrix)                   \
  X(dynamic_quantize_linear)             \
  X(matmul_integer)                      \
  X(conv_integer)                        \
  X(qlinear_matmul)                      \
  X(qlinear_conv)                        \
  X(pack)                                \
  X(unpack)                              \
  X(dequantize_packed)                   \
  X(contrib_gelu)                        \
  X(bias_gelu)                           \
  X(fast_gelu)                           \
  X(quick_gelu)                          \
  X(skip_layer_normalization)            \
  X(skip_simplified_layer_normalization) \
  X(simplified_layer_normalization)      \
  X(embed_layer_normalization)           \
  X(fused_matmul)                        \
  X(dynamic_quantize_matmul)             \
  X(matmul_integer_to_float)             \
  X(matmul_nbits)                        \
  X(contrib_attention)                   \
  X(multi_head_attention)                \
  X(group_query_attention)               \
  X(contrib_rotary_embedding)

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
    std::unordered_map<std::string_view, const Operator*> all;
    for (const Operator& op : all_operators()) all[op.name] = &op;
    static const Operator kNearby = ops::nearby();
    all[kNearby.name] = &kNearby;
    return all;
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
