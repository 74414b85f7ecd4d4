/* Custom operators in C, C++ or CUDA. A plugin includes this header, and links to nothing of
 * Conrod's. One that is built against it loads in every later release. */
#ifndef CONROD_PLUGIN_H
#define CONROD_PLUGIN_H

#include "conrod.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One run of one node. All that it points to is valid until the kernel returns, and device memory
 * also for the work that the kernel has enqueued on `stream` by then. */
typedef struct conrod_call conrod_call;
struct conrod_call {
  size_t size;
  /* Their types and shapes fit the signature. Inputs are only to be read. */
  size_t input_count;
  const conrod_tensor* const* inputs;
  /* Uninitialised. One with a '?' in the signature has -1 there, and no data until `allocate`. */
  size_t output_count;
  const conrod_tensor* const* outputs;
  /* For a CUDA kernel, the cudaStream_t to launch on. Do not wait for it. */
  void* stream;

  /* The node's attribute, or `otherwise` if it has none of that name. An attribute of the wrong
   * kind fails the run once the kernel returns. */
  int64_t (*integer)(const conrod_call* call, const char* name, int64_t otherwise);
  double (*real)(const conrod_call* call, const char* name, double otherwise);
  const char* (*text)(const conrod_call* call, const char* name, const char* otherwise);
  /* A tensor, or a list of int64 or float32, always in host memory. NULL if there is none. */
  const conrod_tensor* (*tensor)(const conrod_call* call, const char* name);

  /* Gives an output its whole shape, and returns its data. */
  void* (*allocate)(const conrod_call* call, size_t output, const int64_t* shape);
  /* Memory to work in, where the outputs lie. If either gives NULL, return at once: the run fails
   * with the reason. */
  void* (*scratch)(const conrod_call* call, size_t bytes);
};

/* Returns NULL, or a message that fails the run. Many threads may call it at once. It is not called
 * if all its outputs are empty. */
typedef const char* (*conrod_kernel)(const conrod_call* call);

typedef struct conrod_registry conrod_registry;
struct conrod_registry {
  size_t size;
  /* `name` is "domain::Type", or "Type" for any domain. `signature` gives types and shapes, as in
   * "float32[n,c], int64[n] -> float32[n,2*c]". Either kernel may be NULL. */
  void (*define)(const conrod_registry* registry, const char* name, const char* signature,
                 conrod_kernel cpu, conrod_kernel cuda);
};

/* A plugin defines this function, which calls `define` for each of its operators. */
CONROD_API void conrod_plugin(const conrod_registry* registry);

/* `define`, for a program that links to Conrod and holds the kernels itself. */
CONROD_API conrod_status conrod_define_operator(const char* name, const char* signature,
                                                conrod_kernel cpu, conrod_kernel cuda);

#ifdef __cplusplus
}
#endif

#endif
