/* The function that the throughput benchmark drives through the C interface. */

#include <stdbool.h>
#include <tensorvet_plugin.h>

static tensorvet_status reduce_sum(tensorvet_call* call) {
  const DLTensor* x = call->inputs[0];
  const DLTensor* axes = call->input_count > 1 ? call->inputs[1] : NULL;
  const int64_t listed = axes == NULL ? 0 : tensorvet_size(axes);
  const bool folds_all =
      listed == 0 && !tensorvet_find(call->attributes, "noop_with_empty_axes")->integer;
  bool is_folded[TENSORVET_MAX_RANK] = {false};
  for (int64_t i = 0; i < listed; ++i)
    is_folded[(((const int64_t*)axes->data)[i] + x->ndim) % x->ndim] = true;

  float* sums = call->outputs[0]->data;
  for (int64_t i = tensorvet_size(call->outputs[0]); i-- > 0;) sums[i] = -0.0F;
  for (int64_t i = tensorvet_size(x); i-- > 0;) {
    int64_t place = 0;
    int64_t stride = 1;
    int64_t rest = i;
    for (int axis = x->ndim; axis-- > 0; rest /= x->shape[axis]) {
      if (folds_all || is_folded[axis]) continue;
      place += rest % x->shape[axis] * stride;
      stride *= x->shape[axis];
    }
    sums[place] += ((const float*)x->data)[i];
  }
  return TENSORVET_OK;
}

TENSORVET_PLUGIN(registry) {
  registry->bind(registry, &(tensorvet_binding){"ReduceSum", "float32", reduce_sum});
}
