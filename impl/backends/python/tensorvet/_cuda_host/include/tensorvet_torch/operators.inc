// The operators of ATen that an extension may call, as a method and as a function, by what they give.
// Python finds the overload, so a name is all that one needs.

// clang-format off
#define TENSORVET_GIVING_A_TENSOR(X)                                                               \
  X(abs) X(adaptive_avg_pool1d) X(adaptive_avg_pool2d) X(adaptive_avg_pool3d) X(add) X(addcdiv)    \
  X(addcmul) X(addmm) X(addmv) X(all) X(amax) X(amin) X(any) X(argmax) X(argmin) X(argsort)        \
  X(as_strided) X(avg_pool1d) X(avg_pool2d) X(avg_pool3d) X(baddbmm) X(batch_norm) X(bmm) X(ceil)  \
  X(clamp) X(clamp_max) X(clamp_min) X(clone) X(constant_pad_nd) X(contiguous) X(conv1d) X(conv2d) \
  X(conv3d) X(conv_transpose1d) X(conv_transpose2d) X(conv_transpose3d) X(convolution) X(cos)      \
  X(cumprod) X(cumsum) X(detach) X(diag) X(diagonal) X(div) X(dot) X(dropout) X(elu) X(empty_like) \
  X(eq) X(erf) X(exp) X(expand) X(expand_as) X(flatten) X(flip) X(floor) X(full_like) X(gather)    \
  X(ge) X(gelu) X(group_norm) X(gt) X(hardsigmoid) X(hardswish) X(hardtanh) X(index_select)        \
  X(instance_norm) X(isinf) X(isnan) X(layer_norm) X(le) X(leaky_relu) X(linear) X(log) X(log1p)   \
  X(log_softmax) X(logsumexp) X(lt) X(masked_fill) X(matmul) X(max_pool1d) X(max_pool2d)           \
  X(max_pool3d) X(maximum) X(mean) X(minimum) X(mish) X(mm) X(mul) X(mv) X(narrow) X(ne) X(neg)    \
  X(new_empty) X(new_full) X(new_ones) X(new_zeros) X(norm) X(ones_like) X(pad) X(permute) X(pow)  \
  X(prod) X(reciprocal) X(relu) X(repeat) X(repeat_interleave) X(reshape) X(reshape_as) X(roll)    \
  X(round) X(rsqrt) X(scaled_dot_product_attention) X(scatter) X(scatter_add) X(select) X(selu)    \
  X(sigmoid) X(sign) X(silu) X(sin) X(slice) X(softmax) X(softplus) X(sqrt) X(square) X(squeeze)   \
  X(std) X(sub) X(sum) X(t) X(tanh) X(to) X(transpose) X(tril) X(triu) X(type_as) X(unfold)        \
  X(unsqueeze) X(var) X(view) X(view_as) X(where) X(zeros_like)

#define TENSORVET_IN_PLACE(X)                                                                      \
  X(add_) X(addmm_) X(clamp_) X(clamp_max_) X(clamp_min_) X(copy_) X(div_) X(exp_) X(fill_)        \
  X(index_add_) X(masked_fill_) X(mul_) X(neg_) X(normal_) X(pow_) X(relu_) X(resize_)             \
  X(scatter_) X(scatter_add_) X(sigmoid_) X(sqrt_) X(squeeze_) X(sub_) X(tanh_) X(transpose_)      \
  X(uniform_) X(unsqueeze_) X(zero_)

#define TENSORVET_GIVING_A_PAIR(X) X(cummax) X(sort) X(std_mean) X(topk) X(var_mean)

#define TENSORVET_GIVING_A_LIST(X) X(chunk) X(split) X(split_with_sizes) X(unbind)

// These are no methods.
#define TENSORVET_MAKING_A_TENSOR(X)                                                               \
  X(add_out) X(addmm_out) X(arange) X(bmm_out) X(cat) X(einsum) X(empty) X(empty_strided) X(eye)   \
  X(full) X(linspace) X(matmul_out) X(mm_out) X(mul_out) X(ones) X(rand) X(randn) X(scalar_tensor) \
  X(stack) X(sum_out) X(tensor) X(zeros)
// clang-format on
