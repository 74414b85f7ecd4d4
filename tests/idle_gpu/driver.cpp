// A CUDA driver whose card does nothing: memory is the host's, and kernels load but never run.
// With it and NVRTC, a machine with no GPU can plan models and compile every kernel they need.
// $IDLE_GPU_ARCH is the card's architecture, such as 90.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

int architecture() {
  const char* asked = std::getenv("IDLE_GPU_ARCH");
  return asked != nullptr ? static_cast<int>(std::strtol(asked, nullptr, 10)) : 90;
}

int give(void** handle) {
  static char anything = 0;
  *handle = &anything;
  return 0;
}

int give(int* result, int value) {
  *result = value;
  return 0;
}

}  // namespace

#define ENTRY extern "C" __attribute__((visibility("default"))) int
#define SUCCEEDS(name) \
  ENTRY name() { return 0; }
#define GIVES_HANDLE(name) \
  ENTRY name(void** handle) { return give(handle); }

// NOLINTBEGIN(readability-identifier-naming)
// clang-format off
SUCCEEDS(cuInit) SUCCEEDS(cuCtxPushCurrent_v2) SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuStreamDestroy_v2) SUCCEEDS(cuStreamSynchronize) SUCCEEDS(cuStreamWaitEvent)
SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuEventRecord) SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventSynchronize) SUCCEEDS(cuEventElapsedTime) SUCCEEDS(cuGetErrorString)
SUCCEEDS(cuModuleUnload) SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuLaunchKernelEx)
SUCCEEDS(cuStreamBeginCapture_v2) SUCCEEDS(cuStreamEndCapture)
SUCCEEDS(cuStreamUpdateCaptureDependencies) SUCCEEDS(cuGraphLaunch)
SUCCEEDS(cuGraphExecKernelNodeSetParams_v2) SUCCEEDS(cuGraphDestroy) SUCCEEDS(cuGraphExecDestroy)
SUCCEEDS(cuTensorMapEncodeTiled) SUCCEEDS(cuTensorMapEncodeIm2col)
GIVES_HANDLE(cuDevicePrimaryCtxRetain) GIVES_HANDLE(cuStreamCreate) GIVES_HANDLE(cuEventCreate)
GIVES_HANDLE(cuModuleLoadData) GIVES_HANDLE(cuModuleGetFunction)
GIVES_HANDLE(cuGraphInstantiateWithFlags)

ENTRY cuDriverGetVersion(int* version) { return give(version, 13000); }
// clang-format on
ENTRY cuDeviceGetCount(int* count) { return give(count, 1); }
ENTRY cuDeviceGet(int* device) { return give(device, 0); }

ENTRY cuDeviceGetName(char* name, int size) {
  return std::snprintf(name, size, "Idle sm_%d", architecture()) < 0 ? 1 : 0;
}

ENTRY cuDeviceGetAttribute(int* value, int which) {
  enum { kMultiprocessors = 16, kMajor = 75, kMinor = 76 };
  const int shared_kilobytes = architecture() >= 90 ? 227 : architecture() >= 80 ? 99 : 64;
  switch (which) {
    case kMultiprocessors: return give(value, 132);
    case kMajor: return give(value, architecture() / 10);
    case kMinor: return give(value, architecture() % 10);
    default: return give(value, shared_kilobytes * 1024);
  }
}

ENTRY cuMemAlloc_v2(void** address, size_t bytes) {
  *address = std::calloc(bytes, 1);
  return *address != nullptr ? 0 : 2;
}
ENTRY cuMemHostAlloc(void** address, size_t bytes) { return cuMemAlloc_v2(address, bytes); }

ENTRY cuMemFree_v2(void* address) {
  std::free(address);
  return 0;
}
ENTRY cuMemFreeHost(void* address) { return cuMemFree_v2(address); }

ENTRY cuMemcpyAsync(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return 0;
}

ENTRY cuStreamGetCaptureInfo_v2(void*, int*, uint64_t*, void**, void*** nodes, size_t* count) {
  static void* node = &node;
  *nodes = &node;
  *count = 1;
  return 0;
}
// NOLINTEND(readability-identifier-naming)
