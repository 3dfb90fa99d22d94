/* Neg and Abs, with the fault that --set fault=NAME chooses. */

#include <math.h>
#include <stdlib.h>
#include <tensorvet_plugin.h>

static const char* fault = "";

static int is(const char* name) { return strcmp(fault, name) == 0; }

static void apply(const char* op, const float* x, float* y, int64_t size) {
  for (int64_t i = 0; i < size; ++i) y[i] = strcmp(op, "Neg") == 0 ? -x[i] : fabsf(x[i]);
}

static tensorvet_status run(tensorvet_call* call) {
  const DLTensor* x = call->inputs[0];
  float* y = call->outputs[0]->data;
  const int64_t size = tensorvet_size(x);
  if (is("domain") && (x->ndim != 2 || x->shape[1] % 8 != 0 || size == 0)) abort();
  if (is("refusal") && size == 0) {
    call->message = "nothing to do";
    return TENSORVET_ERROR;
  }
  apply(call->op, x->data, y, is("tail") && size > 4 ? size / 4 * 4 : size);
  if (is("scratch") && size > 5) {
    /* Harmless, but for a sanitizer. */
    volatile float* scratch = malloc(5 * sizeof(float));
    scratch[5] = 0;
    free((void*)scratch);
  }
  if (is("overrun") && size % 2 == 1) y[size] = 0;
  if (is("input_overrun") && size > 0) ((float*)x->data)[size] = 0;
  return TENSORVET_OK;
}

static tensorvet_status infer(tensorvet_call* call, tensorvet_shape* outputs) {
  const DLTensor* x = call->inputs[0];
  outputs->ndim = x->ndim;
  for (int axis = 0; axis < x->ndim; ++axis)
    outputs->extents[axis] = is("inference") && x->shape[axis] < 0 ? 0 : x->shape[axis];
  return TENSORVET_OK;
}

static void compute(const tensorvet_graph* graph, const DLTensor* tensor, float* into) {
  const int64_t size = tensorvet_size(tensor);
  for (size_t i = 0; i < graph->node_count; ++i) {
    const tensorvet_call* node = &graph->nodes[i];
    if (node->outputs[0] != tensor) continue;
    compute(graph, node->inputs[0], into);
    if (!is("fusion") || tensor->data != NULL) apply(node->op, into, into, size);
    return;
  }
  if (size > 0) memcpy(into, tensor->data, size * sizeof *into);
}

static tensorvet_status run_graph(tensorvet_graph* graph) {
  for (size_t i = 0; i < graph->node_count; ++i) {
    const DLTensor* output = graph->nodes[i].outputs[0];
    if (output->data != NULL) compute(graph, output, output->data);
  }
  return TENSORVET_OK;
}

TENSORVET_PLUGIN(registry) {
  const char* chosen = registry->setting(registry, "fault");
  if (chosen == NULL) chosen = getenv("PLANTED_FAULT");
  if (chosen != NULL) fault = strdup(chosen);
  tensorvet_binding binding = {is("name") ? "Negate" : "Neg", "float32", run, .infer = infer};
  if (is("domain")) {
    binding.min_rank = binding.max_rank = 2;
    binding.last_multiple = 8;
    binding.no_empty = 1;
  }
  registry->bind(registry, &binding);
  binding.op = "Abs";
  registry->bind(registry, &binding);
  registry->run_graph = run_graph;
}
