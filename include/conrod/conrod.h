/* Conrod's C API. A program that is built against it runs with every later release.
 *
 * A struct starts with its own size, which whoever makes it sets with `sizeof`. Later releases only
 * add fields at the end, and a field that is zero has its default. */
#ifndef CONROD_CONROD_H
#define CONROD_CONROD_H

#include <stddef.h>
#include <stdint.h>

#define CONROD_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Every function that can fail gives one of these. Treat any other value as a failure too. */
typedef int32_t conrod_status;
enum { CONROD_OK = 0, CONROD_FAILED = 1 };

/* What went wrong in this thread's last failed call, and what to do. Valid until its next one. */
CONROD_API const char* conrod_last_error(void);

/* The library's release, such as "0.1.0". */
CONROD_API const char* conrod_version(void);

/* Tensors */

/* Element types have ONNX's numbers, also those that have no name here. One that is narrower than
 * a byte takes a whole byte, with its value in the low bits. */
enum {
  CONROD_FLOAT32 = 1,
  CONROD_UINT8 = 2,
  CONROD_INT8 = 3,
  CONROD_UINT16 = 4,
  CONROD_INT16 = 5,
  CONROD_INT32 = 6,
  CONROD_INT64 = 7,
  CONROD_BOOL = 9,
  CONROD_FLOAT16 = 10,
  CONROD_FLOAT64 = 11,
  CONROD_UINT32 = 12,
  CONROD_UINT64 = 13,
  CONROD_BFLOAT16 = 16
};

/* Where elements lie: in the host's memory, or in that of the engine's GPU. */
enum { CONROD_HOST = 0, CONROD_DEVICE = 1 };

/* A dense row-major array, which owns nothing. */
typedef struct conrod_tensor {
  size_t size;
  int32_t dtype;
  int32_t memory;
  size_t rank;
  const int64_t* shape;
  void* data;
} conrod_tensor;

/* The number of elements. */
static inline int64_t conrod_count(const conrod_tensor* tensor) {
  int64_t count = 1;
  size_t axis;
  for (axis = 0; axis < tensor->rank; ++axis) count *= tensor->shape[axis];
  return count;
}

/* Engines. Any number of threads may use one at once. */

typedef struct conrod_engine conrod_engine;

/* An input's shape. This struct never grows. */
typedef struct conrod_shape {
  const char* input;
  size_t rank;
  const int64_t* sizes;
} conrod_shape;

typedef struct conrod_options {
  size_t size;
  /* "auto" (the default), "cpu", "cuda" or "cuda:N". */
  const char* device;
  /* CPU threads; by default, the cores that the process may use. */
  int64_t threads;
  /* For a build: "fp32" (the default), "tf32", "fp16", "bf16", "int8" or "best". */
  const char* precision;
  /* For a build: what to tune for. Other shapes still run. An input's second shape starts a second
   * set, and so on. */
  const conrod_shape* shapes;
  size_t shape_count;
  /* Gets the notes that would go to stderr, for as long as the engine lives. */
  void (*log)(void* user, const char* message);
  void* user;
  /* For a load: fail, naming what has changed, where the engine would have to tune again. */
  int32_t no_retune;
  /* For a load: use none of the GPU code that the file holds. */
  int32_t no_cached_kernels;
} conrod_options;

/* Tunes an ONNX model. `options` may be NULL. On failure, `*engine` is NULL. */
CONROD_API conrod_status conrod_engine_build(const char* path, const conrod_options* options,
                                             conrod_engine** engine);
/* The same for a model in memory, which need not outlive the call. */
CONROD_API conrod_status conrod_engine_build_from_memory(const void* model, size_t bytes,
                                                         const conrod_options* options,
                                                         conrod_engine** engine);
/* Opens an engine file. On another device or release it tunes again, and notes that it did. */
CONROD_API conrod_status conrod_engine_load(const char* path, const conrod_options* options,
                                            conrod_engine** engine);
/* The file appears whole or not at all. */
CONROD_API conrod_status conrod_engine_save(const conrod_engine* engine, const char* path);
/* Waits for all that was enqueued, and fails if the GPU met an error in it. */
CONROD_API conrod_status conrod_engine_wait(const conrod_engine* engine);
/* Its contexts stay usable. NULL is ignored. */
CONROD_API void conrod_engine_free(conrod_engine* engine);

/* An input or an output. */
typedef struct conrod_port {
  size_t size;
  const char* name;
  /* For people, such as "float32[batch,3,224,224]". */
  const char* type;
  /* 0 if only a run can tell. */
  int32_t dtype;
  /* -1 if only a run can tell, and for a sequence. */
  int32_t rank;
  /* -1 for a size that varies. */
  const int64_t* shape;
} conrod_port;

typedef struct conrod_description {
  size_t size;
  /* Where the engine runs, such as "cpu" or "cuda:0", and what it really computes in. */
  const char* device;
  const char* precision;
  size_t input_count;
  const conrod_port* const* inputs;
  size_t output_count;
  const conrod_port* const* outputs;
} conrod_description;

/* Valid until the engine is freed. */
CONROD_API const conrod_description* conrod_engine_describe(const conrod_engine* engine);

/* Contexts. Each holds the buffers of a run, for one thread at a time. All of an engine's contexts
 * share its weights. */

typedef struct conrod_context conrod_context;

CONROD_API conrod_status conrod_context_create(const conrod_engine* engine,
                                               conrod_context** context);
/* NULL is ignored. */
CONROD_API void conrod_context_free(conrod_context* context);

/* Binds a buffer for all later runs, or with NULL unbinds it. The struct and its shape are copied.
 * The elements are not, and must stay until those runs have ended. */
CONROD_API conrod_status conrod_context_set_input(conrod_context* context, const char* name,
                                                  const conrod_tensor* tensor);
CONROD_API conrod_status conrod_context_set_output(conrod_context* context, const char* name,
                                                   const conrod_tensor* tensor);

/* Fills in the type and shape that an output will have for the bound inputs, with -1 for a size
 * that depends on data. The shape is valid until the next such call for that output. */
CONROD_API conrod_status conrod_context_predict_output(conrod_context* context, const char* name,
                                                       conrod_tensor* tensor);

/* Each later run fails once it has taken so many seconds. 0 is no limit. */
CONROD_API conrod_status conrod_context_set_timeout(conrod_context* context, double seconds);
/* Each later run calls `cancelled` often, on its own thread, and fails once that gives other than
 * 0. NULL removes it. */
CONROD_API conrod_status conrod_context_set_cancel(conrod_context* context,
                                                   int (*cancelled)(void* user), void* user);

/* Runs to the end. Outputs with no buffer go to host memory that the context owns. */
CONROD_API conrod_status conrod_context_run(conrod_context* context);
/* Only enqueues the run on a cudaStream_t or CUstream, which may be under capture. Outputs with no
 * buffer go to device memory that the context owns. */
CONROD_API conrod_status conrod_context_enqueue(conrod_context* context, void* stream);

/* Fills in an output of the last run. Valid until the context runs again or is freed. */
CONROD_API conrod_status conrod_context_get_output(const conrod_context* context, const char* name,
                                                   conrod_tensor* tensor);

/* Defines the operators of a shared library for all engines that are later built or loaded. */
CONROD_API conrod_status conrod_load_plugin(const char* path);

#ifdef __cplusplus
}
#endif

#endif
