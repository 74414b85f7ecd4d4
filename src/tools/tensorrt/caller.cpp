#include "tools/tensorrt/caller.h"

#include <cstring>

#include "base/report.h"
#include "base/text.h"
#include "cuda/backend.h"
#include "cuda/gpu.h"
#include "engine/backends.h"

namespace conrod::tools::tensorrt {
namespace {

/// What the driver can say about the caller.
struct Enquiries {
  static std::string explain(int status) { return cuda::Driver::explain(status); }
  SharedLibrary library;

  cuda::CONROD_ENTRY(current_device, "cuCtxGetDevice", int*);
  cuda::CONROD_ENTRY(pointer_attributes, "cuPointerGetAttributes", unsigned, const int*, void**,
                     uintptr_t);
};

const Enquiries& enquiries() {
  static const Enquiries loaded{cuda::driver().library};
  return loaded;
}

bool sees_a_gpu() {
  const cuda::Driver* driver = cuda::find_driver();
  int count = 0;
  return driver != nullptr && driver->init.status(0) == 0 &&
         driver->device_count.status(&count) == 0 && count > 0;
}

Device current_gpu() {
  int index = 0;
  const bool has_context = sees_a_gpu() && enquiries().current_device.status(&index) == 0;
  return {Device::Kind::Cuda, has_context ? index : 0};
}

Device owner_of(uintptr_t address, Device gpu) {
  enum { kMemoryType = 2, kOrdinal = 9 };
  constexpr unsigned kDeviceMemory = 2;
  constexpr std::array<int, 2> kAsked = {kMemoryType, kOrdinal};
  unsigned type = 0;
  int ordinal = 0;
  std::array<void*, 2> answers = {&type, &ordinal};
  const cuda::Current current(cuda::Gpu::open(gpu.index));
  enquiries().pointer_attributes(kAsked.size(), kAsked.data(), answers.data(), address);
  return type == kDeviceMemory ? Device{Device::Kind::Cuda, ordinal} : Device();
}

}  // namespace

Device callers_device() {
  const std::string asked = environment("CONROD_TENSORRT_DEVICE").value_or("auto");
  if (asked == "cuda") return current_gpu();
  if (const std::optional<Device> device = engine::parse_device(asked)) return *device;
  if (sees_a_gpu()) return current_gpu();
  note("CUDA sees no GPU, so the engine runs on the CPU, with the host's memory for buffers");
  return {};
}

Tensor tensor_at(uintptr_t address, DType dtype, Shape shape, Device device) {
  if (element_count(shape) == 0) return {dtype, std::move(shape)};
  CONROD_CHECK(address != 0 && address % size_of(dtype) == 0,
               "{:#x} cannot be the address of {} elements", address, dtype);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {dtype, std::move(shape), reinterpret_cast<const void*>(address), nullptr,
          device.is_cpu() ? device : owner_of(address, device)};
}

void copy(const Tensor& from, const Tensor& to, std::optional<uintptr_t> stream) {
  if (from.count() == 0) return;
  const Device gpu = from.device().is_cpu() ? to.device() : from.device();
  if (gpu.is_cpu()) {
    std::memcpy(to.data(), from.data(), from.byte_size());
    return;
  }
  const cuda::Current current(cuda::Gpu::open(gpu.index));
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* const handle = reinterpret_cast<cuda::Stream>(stream.value_or(0));
  cuda::hand_over(from, stream.value_or(0));
  cuda::driver().copy(to.data(), from.data(), from.byte_size(), handle);
  if (!stream || to.device().is_cpu()) cuda::driver().await_stream(handle);
}

}  // namespace conrod::tools::tensorrt
