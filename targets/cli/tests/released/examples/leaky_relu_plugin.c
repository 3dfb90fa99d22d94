/* A whole plugin: tensorvet check ./leaky_relu_plugin.so */

#include <tensorvet_plugin.h>

static tensorvet_status leaky_relu(tensorvet_call* call) {
  const float* x = call->inputs[0]->data;
  float* y = call->outputs[0]->data;
  const float alpha = (float)tensorvet_find(call->attributes, "alpha")->real;
  const int64_t size = tensorvet_size(call->outputs[0]);
  for (int64_t i = 0; i < size; ++i) y[i] = x[i] < 0 ? alpha * x[i] : x[i];
  return TENSORVET_OK;
}

TENSORVET_PLUGIN(registry) {
  registry->bind(registry, &(tensorvet_binding){"LeakyRelu", "float32", leaky_relu});
}
