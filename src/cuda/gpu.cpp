#include "cuda/gpu.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/process.h"
#include "base/text.h"

namespace conrod::cuda {
namespace {

constexpr int kOldestDriver = 12000;
constexpr int kOldestArchitecture = 75;

void start_driver(Gpu& gpu) {
  CONROD_CHECK(!is_static_program(),
               "this command is static, and so cannot load a GPU's driver\n"
               "  use the device 'cpu', or see conrod doctor");
  CONROD_CHECK(find_driver() != nullptr,
               "no NVIDIA driver is installed: libcuda.so.1 was not found\n"
               "  install the driver, or use the device 'cpu'");
  const int status = driver().init.status(0);
  CONROD_CHECK(status == 0,
               "the NVIDIA driver does not start: {}\n"
               "  see whether nvidia-smi lists a GPU, or use the device 'cpu'",
               Driver::explain(status));
  driver().version(&gpu.driver_version);
  CONROD_CHECK(gpu.driver_version >= kOldestDriver,
               "the NVIDIA driver supports only CUDA {}.{}\n  update it to release 525 or later",
               gpu.driver_version / 1000, gpu.driver_version % 1000 / 10);
  int count = 0;
  driver().device_count(&count);
  CONROD_CHECK(gpu.index >= 0 && gpu.index < count,
               "there is no GPU {}: CUDA sees {}\n  choose one of those, counting from 0",
               gpu.index, count);
}

void lower_architecture(Gpu& gpu) {
  const std::optional<std::string> asked = environment("CONROD_CUDA_ARCH");
  if (!asked) return;
  struct Card {
    int shared_kibibytes;
    int64_t gigabytes;
  };
  // An RTX 2080, an A100, an RTX 3060 and an RTX 4090.
  const std::map<std::string, Card> cards = {
      {"75", {64, 8}}, {"80", {163, 40}}, {"86", {99, 12}}, {"89", {99, 24}}};
  const auto found = cards.find(*asked);
  CONROD_CHECK(found != cards.end(), "CONROD_CUDA_ARCH is {}\n  set it to 75, 80, 86 or 89",
               in_quotes(*asked));
  gpu.lowered = std::stoi(*asked) < gpu.architecture;
  if (!gpu.lowered) return;
  gpu.architecture = std::stoi(*asked);
  gpu.shared_bytes = std::min(gpu.shared_bytes, found->second.shared_kibibytes * 1024);
  gpu.memory_bytes = found->second.gigabytes * 1'000'000'000;
}

/// Null unless this thread has a context on that card.
Context callers_context(int index) {
  Context context = nullptr;
  int device = -1;
  if (find_driver() == nullptr || driver().current_device.status(&device) != 0) return nullptr;
  if (device == index) driver().current_context(&context);
  return context;
}

Gpu describe(int index, Context context) {
  Gpu gpu{.index = index, .context = context};
  start_driver(gpu);
  int device = 0;
  driver().device(&device, index);
  const auto attribute = [&](int which) {
    int value = 0;
    driver().device_attribute(&value, which, device);
    return value;
  };
  enum { kMultiprocessors = 16, kMajor = 75, kMinor = 76, kSharedBytes = 97 };
  std::array<char, 256> name{};
  driver().device_name(name.data(), name.size() - 1, device);
  gpu.name = name.data();
  gpu.architecture = 10 * attribute(kMajor) + attribute(kMinor);
  gpu.multiprocessors = attribute(kMultiprocessors);
  gpu.shared_bytes = attribute(kSharedBytes);
  CONROD_CHECK(gpu.architecture >= kOldestArchitecture,
               "the {} (sm_{}) is too old: Conrod needs sm_{} or later\n  use the device 'cpu'",
               gpu.name, gpu.architecture, kOldestArchitecture);
  lower_architecture(gpu);
  if (context == nullptr) driver().retain_context(&gpu.context, device);
  return gpu;
}

}  // namespace

const Gpu& Gpu::open(int index) {
  static std::mutex mutex;
  // Tensors may outlive static destructors.
  static auto& opened = *new std::map<std::pair<int, Context>, Gpu>();
  const std::pair key(index, callers_context(index));
  const std::lock_guard lock(mutex);
  if (!opened.contains(key)) opened.emplace(key, describe(index, key.second));
  return opened.at(key);
}

Owned<Stream> make_stream(const Gpu& gpu, bool isolated) {
  const Current current(gpu);
  Stream stream = nullptr;
  driver().create_stream(&stream, isolated ? 1 : 0);
  return own(gpu, stream, driver().destroy_stream);
}

Owned<Event> make_event(const Gpu& gpu, bool timed) {
  const Current current(gpu);
  Event event = nullptr;
  driver().create_event(&event, timed ? 0 : 2);
  return own(gpu, event, driver().destroy_event);
}

}  // namespace conrod::cuda
