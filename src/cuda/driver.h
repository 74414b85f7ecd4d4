// The part of CUDA's driver API that Conrod uses.
#pragma once

#include <array>
#include <cstdint>

#include "cuda/library.h"

namespace conrod::cuda {

using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Module = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using GraphHandle = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using GraphExec = struct OpaqueGraphExec*;

struct LaunchAttribute {
  static constexpr int kClusterSize = 4;
  static constexpr int kDependentLaunch = 6;
  int id;
  alignas(8) std::array<unsigned, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Stream stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct KernelNodeParams {
  FunctionHandle function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** arguments;
  void** extra;
  void* kernel;
  Context context;
};

struct alignas(64) TensorMap {
  std::array<uint64_t, 16> words;
};

struct Driver {
  static constexpr int kOutOfMemory = 2;
  static constexpr int kNotReady = 600;

  static std::string explain(int status);
  SharedLibrary library;

  CONROD_ENTRY(init, "cuInit", unsigned);
  CONROD_ENTRY(version, "cuDriverGetVersion", int*);
  CONROD_ENTRY(error_string, "cuGetErrorString", int, const char**);
  CONROD_ENTRY(device_count, "cuDeviceGetCount", int*);
  CONROD_ENTRY(device, "cuDeviceGet", int*, int);
  CONROD_ENTRY(device_name, "cuDeviceGetName", char*, int, int);
  CONROD_ENTRY(device_attribute, "cuDeviceGetAttribute", int*, int, int);
  CONROD_ENTRY(retain_context, "cuDevicePrimaryCtxRetain", Context*, int);
  CONROD_ENTRY(current_context, "cuCtxGetCurrent", Context*);
  CONROD_ENTRY(current_device, "cuCtxGetDevice", int*);
  CONROD_ENTRY(context_id, "cuCtxGetId", Context, uint64_t*);
  CONROD_ENTRY(push_context, "cuCtxPushCurrent_v2", Context);
  CONROD_ENTRY(pop_context, "cuCtxPopCurrent_v2", Context*);

  CONROD_ENTRY(allocate, "cuMemAlloc_v2", void**, size_t);
  CONROD_ENTRY(free, "cuMemFree_v2", void*);
  CONROD_ENTRY(allocate_mapped, "cuMemHostAlloc", void**, size_t, unsigned);
  CONROD_ENTRY(free_mapped, "cuMemFreeHost", void*);
  CONROD_ENTRY(memory_info, "cuMemGetInfo_v2", size_t*, size_t*);
  CONROD_ENTRY(copy, "cuMemcpyAsync", void*, const void*, size_t, Stream);

  CONROD_ENTRY(create_stream, "cuStreamCreate", Stream*, unsigned);
  CONROD_ENTRY(destroy_stream, "cuStreamDestroy_v2", Stream);
  CONROD_ENTRY(await_stream, "cuStreamSynchronize", Stream);
  CONROD_ENTRY(order_after, "cuStreamWaitEvent", Stream, Event, unsigned);
  CONROD_ENTRY(create_event, "cuEventCreate", Event*, unsigned);
  CONROD_ENTRY(destroy_event, "cuEventDestroy_v2", Event);
  CONROD_ENTRY(record_event, "cuEventRecord", Event, Stream);
  CONROD_ENTRY(query_event, "cuEventQuery", Event);
  CONROD_ENTRY(await_event, "cuEventSynchronize", Event);
  CONROD_ENTRY(elapsed_milliseconds, "cuEventElapsedTime", float*, Event, Event);

  CONROD_ENTRY(load_module, "cuModuleLoadData", Module*, const void*);
  CONROD_ENTRY(unload_module, "cuModuleUnload", Module);
  CONROD_ENTRY(find_function, "cuModuleGetFunction", FunctionHandle*, Module, const char*);
  CONROD_ENTRY(set_function_attribute, "cuFuncSetAttribute", FunctionHandle, int, int);
  CONROD_ENTRY(launch, "cuLaunchKernelEx", const LaunchConfig*, FunctionHandle, void**, void**);

  CONROD_ENTRY(begin_capture, "cuStreamBeginCapture_v2", Stream, int);
  CONROD_ENTRY(end_capture, "cuStreamEndCapture", Stream, GraphHandle*);
  CONROD_ENTRY(capture_info, "cuStreamGetCaptureInfo_v2", Stream, int*, uint64_t*, GraphHandle*,
               const GraphNode**, size_t*);
  CONROD_ENTRY(update_capture, "cuStreamUpdateCaptureDependencies", Stream, GraphNode*, size_t,
               unsigned);
  CONROD_ENTRY(instantiate, "cuGraphInstantiateWithFlags", GraphExec*, GraphHandle, uint64_t);
  CONROD_ENTRY(launch_graph, "cuGraphLaunch", GraphExec, Stream);
  CONROD_ENTRY(patch_node, "cuGraphExecKernelNodeSetParams_v2", GraphExec, GraphNode,
               const KernelNodeParams*);
  CONROD_ENTRY(destroy_graph, "cuGraphDestroy", GraphHandle);
  CONROD_ENTRY(destroy_graph_exec, "cuGraphExecDestroy", GraphExec);

  /// Map, type, rank, data, sizes, strides, box, steps, interleave, swizzle, promotion, fill.
  CONROD_ENTRY(map_tiles, "cuTensorMapEncodeTiled", TensorMap*, int, unsigned, void*,
               const uint64_t*, const uint64_t*, const unsigned*, const unsigned*, int, int, int,
               int);
  /// In place of the box: lower corner, upper corner, channels, pixels.
  CONROD_ENTRY(map_windows, "cuTensorMapEncodeIm2col", TensorMap*, int, unsigned, void*,
               const uint64_t*, const uint64_t*, const int*, const int*, unsigned, unsigned,
               const unsigned*, int, int, int, int);
};

/// Null if no driver is installed.
const Driver* find_driver();
inline const Driver& driver() { return *find_driver(); }

}  // namespace conrod::cuda
