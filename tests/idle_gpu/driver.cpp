// A CUDA driver whose card does nothing: memory is the host's, and kernels load but never run.
// With it and NVRTC, a machine with no GPU can plan models and compile every kernel they need.
// $IDLE_GPU_ARCH is the card's architecture, such as 90, and $IDLE_GPU_CUDA the driver's release,
// such as 12000. $IDLE_GPU_MEGABYTES is the largest block that it grants. `idle_gpu_calls` tells a
// test what the driver was asked to do.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace {

int setting(const char* name, int otherwise) {
  const char* asked = std::getenv(name);
  return asked != nullptr ? static_cast<int>(std::strtol(asked, nullptr, 10)) : otherwise;
}

int architecture() { return setting("IDLE_GPU_ARCH", 90); }
size_t memory_bytes() { return size_t{1'000'000} * setting("IDLE_GPU_MEGABYTES", 80'000); }

constexpr int kRelaxed = 2;
thread_local int capture_mode = 0;
/// The stream that a test is capturing, and how many captures it has begun.
uintptr_t captured = 0;
uint64_t captures = 0;

/// This thread's stack, which outlives the destructors that run at exit.
std::vector<uintptr_t>& contexts() {
  static thread_local auto* const stack = new std::vector<uintptr_t>;
  return *stack;
}

struct Log {
  std::mutex mutex;
  bool is_read = false;
  std::string lines;
  int under_gil = 0;
};

Log& calls() {
  static auto* const log = new Log;
  return *log;
}

void (*on_allocate)(size_t bytes) = nullptr;
void (*on_free)() = nullptr;

bool holds_gil() {
  static auto* const check = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "PyGILState_Check"));
  return check != nullptr && check() != 0;
}

/// Each line has a function, its stream or 0, and whether the thread's capture mode was relaxed.
int called(const char* name, uintptr_t stream = 0) {
  const std::lock_guard lock(calls().mutex);
  if (calls().is_read) {
    calls().under_gil += holds_gil() ? 1 : 0;
    calls().lines += std::string(name) + " " + std::to_string(stream) +
                     (capture_mode == kRelaxed ? " relaxed\n" : " strict\n");
  }
  return 0;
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

#define EXPORTED extern "C" __attribute__((visibility("default")))
#define ENTRY EXPORTED int
#define SUCCEEDS(name) \
  ENTRY name() { return called(#name); }
#define GIVES_HANDLE(name) \
  ENTRY name(void** handle) { return give(handle); }

// NOLINTBEGIN(readability-identifier-naming)
// clang-format off
SUCCEEDS(cuInit)
SUCCEEDS(cuStreamDestroy_v2) SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventSynchronize) SUCCEEDS(cuEventElapsedTime) SUCCEEDS(cuGetErrorString)
SUCCEEDS(cuModuleUnload) SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuStreamUpdateCaptureDependencies)
SUCCEEDS(cuGraphExecKernelNodeSetParams_v2) SUCCEEDS(cuGraphDestroy) SUCCEEDS(cuGraphExecDestroy)
SUCCEEDS(cuTensorMapEncodeTiled) SUCCEEDS(cuTensorMapEncodeIm2col)
GIVES_HANDLE(cuDevicePrimaryCtxRetain) GIVES_HANDLE(cuStreamCreate) GIVES_HANDLE(cuEventCreate)
GIVES_HANDLE(cuModuleLoadData) GIVES_HANDLE(cuModuleGetFunction)
GIVES_HANDLE(cuGraphInstantiateWithFlags)

ENTRY cuDriverGetVersion(int* version) { return give(version, setting("IDLE_GPU_CUDA", 13000)); }
// clang-format on
ENTRY cuDeviceGetCount(int* count) { return give(count, 1); }
ENTRY cuDeviceGet(int* device) { return give(device, 0); }

ENTRY cuCtxPushCurrent_v2(uintptr_t context) {
  contexts().push_back(context);
  return called(__func__, context);
}
ENTRY cuCtxPopCurrent_v2() {
  contexts().pop_back();
  return called(__func__);
}
ENTRY cuCtxGetCurrent(uintptr_t* context) {
  *context = contexts().empty() ? 0 : contexts().back();
  return 0;
}
ENTRY cuCtxGetId(uintptr_t context, uint64_t* id) {
  *id = context;
  return 0;
}
ENTRY cuCtxGetDevice(int* device) { return contexts().empty() ? 201 : give(device, 0); }

/// Every address counts as the card's. It is asked for the kind of memory, and then for the card.
ENTRY cuPointerGetAttributes(unsigned, const int*, int** answers) {
  give(answers[0], 2);
  return give(answers[1], 0);
}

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
  if (on_allocate != nullptr) on_allocate(bytes);
  *address = bytes <= memory_bytes() ? std::calloc(bytes, 1) : nullptr;
  return *address != nullptr ? called(__func__) : 2;
}
ENTRY cuMemGetInfo_v2(size_t* available, size_t* total) {
  *available = *total = memory_bytes();
  return 0;
}
ENTRY cuMemHostAlloc(void** address, size_t bytes) { return cuMemAlloc_v2(address, bytes); }

ENTRY cuMemFree_v2(void* address) {
  std::free(address);
  if (on_free != nullptr) on_free();
  return called(__func__);
}
ENTRY cuMemFreeHost(void* address) { return cuMemFree_v2(address); }

ENTRY cuMemcpyAsync(void* to, const void* from, size_t bytes, uintptr_t stream) {
  std::memcpy(to, from, bytes);
  return called(__func__, stream);
}

ENTRY cuStreamSynchronize(uintptr_t stream) { return called(__func__, stream); }
ENTRY cuStreamWaitEvent(uintptr_t stream) { return called(__func__, stream); }
ENTRY cuEventRecord(void*, uintptr_t stream) { return called(__func__, stream); }
ENTRY cuGraphLaunch(void*, uintptr_t stream) { return called(__func__, stream); }
/// The stream follows the grid, the block and the shared bytes.
ENTRY cuLaunchKernelEx(const uintptr_t* config) { return called(__func__, config[4]); }

ENTRY cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

ENTRY cuStreamBeginCapture_v2(uintptr_t stream, int mode) {
  // Conrod's own captures are relaxed, and nothing asks after them.
  if (mode != kRelaxed) {
    captured = stream;
    ++captures;
  }
  return called(__func__, stream);
}

ENTRY cuStreamEndCapture(uintptr_t stream) {
  if (stream == captured) captured = 0;
  return called(__func__, stream);
}

ENTRY cuStreamGetCaptureInfo_v2(uintptr_t stream, int* status, uint64_t* id, void**, void*** nodes,
                                size_t* count) {
  static void* node = &node;
  if (id != nullptr) *id = captures;
  *nodes = &node;
  *count = 1;
  return give(status, stream == captured ? 1 : 0);
}
// NOLINTEND(readability-identifier-naming)

/// The calls since it was last called.
EXPORTED const char* idle_gpu_calls() {
  static std::string given;
  const std::lock_guard lock(calls().mutex);
  calls().is_read = true;
  given = std::exchange(calls().lines, {});
  return given.c_str();
}

/// How many of all the logged calls came from a thread that held Python's lock.
EXPORTED int idle_gpu_calls_under_gil() {
  const std::lock_guard lock(calls().mutex);
  return calls().under_gil;
}

/// Calls `visit` inside each later allocation, or nothing if it is null.
EXPORTED void idle_gpu_on_allocate(void (*visit)(size_t bytes)) { on_allocate = visit; }

/// Calls `visit` inside each later release of memory, or nothing if it is null.
EXPORTED void idle_gpu_on_free(void (*visit)()) { on_free = visit; }
