/* An optimizer behind the hooks. SGD without momentum has a null state. With -DDROP_NULL_STATES,
 * saving counts such a state and does not write it, as MXNet's Scala package once did. */

#include <stdlib.h>
#include <tensorvet_plugin.h>

enum { MAX_KEYS = 16 };

typedef struct {
  int64_t key;
  int64_t size; /* -1 for a null state. */
} Header;

typedef struct {
  float lr, momentum;
  int64_t count;
  Header headers[MAX_KEYS];
  float* velocities[MAX_KEYS];
} Sgd;

static void release(void* object) {
  Sgd* sgd = object;
  for (int64_t i = 0; i < sgd->count; ++i) free(sgd->velocities[i]);
  free(sgd);
}

static size_t bytes_of(Header header) { return header.size > 0 ? header.size * sizeof(float) : 0; }

/* Made as zeros, if the key is new. */
static float* velocity_of(Sgd* sgd, Header header) {
  int64_t i = 0;
  while (i < sgd->count && sgd->headers[i].key != header.key) ++i;
  if (i == MAX_KEYS) abort();
  if (i == sgd->count) {
    sgd->headers[sgd->count++] = header;
    sgd->velocities[i] = calloc(bytes_of(header) + 1, 1);
  }
  return sgd->velocities[i];
}

static tensorvet_status create(tensorvet_step* step) {
  Sgd* sgd = calloc(1, sizeof *sgd);
  sgd->lr = (float)tensorvet_find(step->attributes, "lr")->real;
  sgd->momentum = (float)tensorvet_find(step->attributes, "momentum")->real;
  step->give(step, &(tensorvet_value){.object = sgd, .release = release});
  return TENSORVET_OK;
}

static tensorvet_status update(tensorvet_step* step) {
  Sgd* sgd = step->inputs[0].object;
  DLTensor tensor = *step->inputs[1].tensor;
  float* weight = tensor.data;
  const float* gradient = step->inputs[2].tensor->data;
  const tensorvet_attribute* key = tensorvet_find(step->attributes, "key");
  const int64_t size = tensorvet_size(&tensor);
  float* velocity = velocity_of(sgd, (Header){key ? key->integer : 0, sgd->momentum ? size : -1});
  for (int64_t i = 0; i < size; ++i) {
    const float change = -sgd->lr * gradient[i];
    if (sgd->momentum) velocity[i] = sgd->momentum * velocity[i] + change;
    weight[i] += sgd->momentum ? velocity[i] : change;
  }
  step->give(step, &(tensorvet_value){.tensor = &tensor});
  tensor.data = velocity;
  if (sgd->momentum) step->give(step, &(tensorvet_value){.tensor = &tensor});
  return TENSORVET_OK;
}

static tensorvet_status save(tensorvet_step* step) {
  const Sgd* sgd = step->inputs[0].object;
  size_t size = sizeof sgd->count;
  for (int64_t i = 0; i < sgd->count; ++i) size += sizeof(Header) + bytes_of(sgd->headers[i]);
  char* file = malloc(size);
  memcpy(file, &sgd->count, sizeof sgd->count);
  size = sizeof sgd->count;
  for (int64_t i = 0; i < sgd->count; ++i) {
#ifdef DROP_NULL_STATES
    if (sgd->headers[i].size < 0) continue;
#endif
    memcpy(file + size, &sgd->headers[i], sizeof(Header));
    memcpy(file + size + sizeof(Header), sgd->velocities[i], bytes_of(sgd->headers[i]));
    size += sizeof(Header) + bytes_of(sgd->headers[i]);
  }
  step->give(step, &(tensorvet_value){.bytes = file, .size = size});
  free(file);
  return TENSORVET_OK;
}

static tensorvet_status load(tensorvet_step* step) {
  const char* file = step->inputs[1].bytes;
  int64_t count = 0;
  memcpy(&count, file, sizeof count);
  for (size_t at = sizeof count; count > 0; --count) {
    Header header;
    if (at + sizeof header > step->inputs[1].size) {
      step->message = "the file ends before its last state";
      return TENSORVET_ERROR;
    }
    memcpy(&header, file + at, sizeof header);
    at += sizeof header;
    memcpy(velocity_of(step->inputs[0].object, header), file + at, bytes_of(header));
    at += bytes_of(header);
  }
  step->give(step, &step->inputs[0]);
  return TENSORVET_OK;
}

TENSORVET_PLUGIN(registry) {
  const tensorvet_hook hooks[] = {
      {"CreateUpdater", NULL, create, .attributes = "rule=sgd variant=mxnet lr momentum"},
      {"Update", "float32", update, .attributes = "key"},
      {"SaveStates", NULL, save},
      {"LoadStates", NULL, load}};
  for (size_t i = 0; i < sizeof hooks / sizeof *hooks; ++i) registry->hook(registry, &hooks[i]);
}
