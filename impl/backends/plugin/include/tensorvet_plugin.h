/* The C interface between tensorvet and a runtime under check. docs/plugins.md is its manual.
 *
 * A plugin links nothing of tensorvet's. Every pointer that it is given lasts until the function
 * that was given it returns, and one thread makes all the calls. */

#ifndef TENSORVET_PLUGIN_H
#define TENSORVET_PLUGIN_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* This is C.
 * NOLINTBEGIN(performance-enum-size, modernize-use-nullptr, readability-identifier-naming) */

#ifdef __cplusplus
extern "C" {
#endif

/* Of the structures below. A later tensorvet still loads a plugin of an earlier version. */
#define TENSORVET_ABI_VERSION 2

#define TENSORVET_MAX_RANK 32

/* DLPack's type codes that its older headers lack. */
enum { TENSORVET_DL_BOOL = 6, TENSORVET_DL_FLOAT8_E4M3FN = 10, TENSORVET_DL_FLOAT8_E5M2 = 12 };

typedef enum {
  TENSORVET_OK,
  TENSORVET_UNSUPPORTED, /* Not claimed. It is counted, and is never a pass. */
  TENSORVET_ERROR        /* Every call is valid, so this is a finding. */
} tensorvet_status;

typedef enum {
  TENSORVET_INTEGER,
  TENSORVET_REAL,
  TENSORVET_STRING,
  TENSORVET_INTEGERS,
  TENSORVET_STRINGS,
  TENSORVET_REALS,
  TENSORVET_TENSOR
} tensorvet_attribute_type;

typedef struct {
  const char* name;
  tensorvet_attribute_type type;
  int64_t integer;
  double real; /* Also set for an integer. */
  const char* string;
  size_t count; /* Of a list. */
  const int64_t* integers;
  const char* const* strings;
  const double* reals;
  const DLTensor* tensor; /* On the host. */
} tensorvet_attribute;

typedef struct {
  size_t count;
  const tensorvet_attribute* items;
} tensorvet_attributes;

/* One ONNX operator. A tensor's `data` is its first element, and its strides are never null. */
typedef struct {
  const char* op;
  size_t input_count;
  const DLTensor* const* inputs; /* Null for an omitted one. Axes and shapes lie on the host. */
  size_t output_count;
  const DLTensor* const* outputs;  /* Allocated, contiguous, and of the right type. */
  tensorvet_attributes attributes; /* With the defaults filled in. */
  void* stream;                    /* A cudaStream_t, for a plugin of CUDA tensors. */
  void* context;                   /* The binding's. */
  const char* message;             /* May be set to say why not OK. It must outlast the return. */
} tensorvet_call;

/* -1 stands for what is not known. */
typedef struct {
  int32_t ndim;
  int64_t extents[TENSORVET_MAX_RANK];
} tensorvet_shape;

typedef enum {
  TENSORVET_CONTIGUOUS,
  TENSORVET_NO_NEGATIVE_STRIDES,
  TENSORVET_ANY_STRIDES
} tensorvet_layouts;

/* All but the first three may be left zero. */
typedef struct {
  const char* op;
  const char* dtypes;                       /* "float32 float16", or null for all. */
  tensorvet_status (*run)(tensorvet_call*); /* Null if the graph hook is to run it. */
  void* context;

  /* Gives a shape for each output. It is told none of them, and an input's `ndim` or extents may
   * be -1, and its `data` null. */
  tensorvet_status (*infer)(tensorvet_call*, tensorvet_shape* outputs);

  /* The domain, inside which cases are drawn. Ranks and multiples are those of the first input. */
  tensorvet_layouts layouts;
  int32_t min_rank;
  int32_t max_rank;
  int64_t multiple;      /* Of every extent. */
  int64_t last_multiple; /* Of the last one. */
  int32_t no_empty;
  int32_t no_broadcast;
  const char* attributes; /* "axis=-1|1 keepdims=1" */
  int32_t in_place;       /* An elementwise output may be the very memory of an input. */

  /* The arithmetic, where it is looser than the derived bound. */
  const char* accumulate;
  double ulps;
  int32_t flush_to_zero;
  int32_t tf32;

  /* Makes this a fused kernel, with `op` as its name, as in "x, y: [...]; return Mul(Relu(x), y)".
   * Its scalars arrive as attributes. Of the domain above, only `layouts` applies. */
  const char* spec;

  /* Since version 2. It gives the same bits for any of "runs rows layouts". */
  const char* same_bits;
} tensorvet_binding;

/* Nodes come in an order in which they can run, and are linked by the addresses of their tensors.
 * A tensor that only passes between nodes has null `data`. */
typedef struct {
  size_t node_count;
  tensorvet_call* nodes;
  void* stream;
  const char* message;
} tensorvet_graph;

/* At most one of `tensor`, `bytes` and `object` is set. */
typedef struct {
  const DLTensor* tensor; /* On the host. An input is a contiguous copy that may be written. */
  const void* bytes;
  size_t size;
  void* object;           /* An updater, a cursor, a symbol or an executor. */
  void (*release)(void*); /* For a new object: called once, when the case is over. */
} tensorvet_value;

/* One of the steps that are not operators, such as Save, Update, ReadNextBatch or Bind. */
typedef struct tensorvet_step {
  const char* name;
  size_t input_count;
  const tensorvet_value* inputs;
  size_t output_count;
  tensorvet_attributes attributes;
  void* context;
  const char* message;

  /* Gives the next output. A tensor or bytes are copied at once. */
  void (*give)(struct tensorvet_step*, const tensorvet_value*);
} tensorvet_step;

typedef struct {
  const char* name;
  const char* dtypes;
  tensorvet_status (*run)(tensorvet_step*);
  void* context;
  const char* attributes; /* All that it takes, as in "rule=sgd|nag lr momentum", or "*". */
} tensorvet_hook;

typedef struct tensorvet_registry {
  void (*bind)(struct tensorvet_registry*, const tensorvet_binding*);
  void (*hook)(struct tensorvet_registry*, const tensorvet_hook*);

  /* The value of --set KEY=VALUE, or null. A key that is never asked for is refused. */
  const char* (*setting)(struct tensorvet_registry*, const char* key);

  /* The plugin may set these. */
  const char* versions; /* For the report. It must outlast the return. */
  int32_t cuda;         /* Tensors are to lie on CUDA device 0. */
  tensorvet_status (*run_graph)(tensorvet_graph*);
} tensorvet_registry;

/* The two symbols that a plugin exports. TENSORVET_PLUGIN defines both. */
__attribute__((visibility("default"))) extern const uint32_t tensorvet_abi_version;
__attribute__((visibility("default"))) void tensorvet_register(tensorvet_registry*);

#define TENSORVET_PLUGIN(registry)                              \
  const uint32_t tensorvet_abi_version = TENSORVET_ABI_VERSION; \
  void tensorvet_register(tensorvet_registry*(registry))

/* Null if there is none. */
static inline const tensorvet_attribute* tensorvet_find(tensorvet_attributes all,
                                                        const char* name) {
  for (size_t i = 0; i < all.count; ++i) {
    if (strcmp(all.items[i].name, name) == 0) return &all.items[i];
  }
  return NULL;
}

static inline int64_t tensorvet_size(const DLTensor* tensor) {
  int64_t size = 1;
  for (int axis = 0; axis < tensor->ndim; ++axis) size *= tensor->shape[axis];
  return size;
}

#ifdef __cplusplus
}
#endif

/* NOLINTEND(performance-enum-size, modernize-use-nullptr, readability-identifier-naming) */

#endif
