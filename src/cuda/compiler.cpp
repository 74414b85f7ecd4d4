#include "cuda/compiler.h"

#include <algorithm>

#include "base/report.h"
#include "base/unavailable.h"
#include "cuda/embedded.h"
#include "cuda/installed.h"

namespace conrod::cuda {
namespace {

using Program = struct OpaqueProgram*;

struct Nvrtc {
  static std::string explain(int status) { return fmt::format("NVRTC error {}", status); }
  SharedLibrary library;

  CONROD_ENTRY(version, "nvrtcVersion", int*, int*);
  CONROD_ENTRY(create, "nvrtcCreateProgram", Program*, const char*, const char*, int,
               const char* const*, const char* const*);
  CONROD_ENTRY(destroy, "nvrtcDestroyProgram", Program*);
  CONROD_ENTRY(compile, "nvrtcCompileProgram", Program, int, const char* const*);
  CONROD_ENTRY(log_size, "nvrtcGetProgramLogSize", Program, size_t*);
  CONROD_ENTRY(log, "nvrtcGetProgramLog", Program, char*);
  CONROD_ENTRY(cubin_size, "nvrtcGetCUBINSize", Program, size_t*);
  CONROD_ENTRY(cubin, "nvrtcGetCUBIN", Program, char*);
  CONROD_ENTRY(ptx_size, "nvrtcGetPTXSize", Program, size_t*);
  CONROD_ENTRY(ptx, "nvrtcGetPTX", Program, char*);
};

const Nvrtc& nvrtc(const Gpu& gpu) {
  static const Nvrtc loaded = [&] {
    // A driver cannot load what a newer major release of CUDA compiles.
    const bool has_13 = gpu.driver_version >= 13000;
    auto library = has_13 ? open_nvidia_library({"libnvrtc.so.13"}) : std::nullopt;
    if (!library) library = open_nvidia_library({"libnvrtc.so.12"});
    const int release = has_13 ? 13 : 12;
    if (!library) {
      throw Unavailable(fmt::format(
          "NVRTC, which compiles GPU kernels, was not found: there is no libnvrtc.so.{}\n  {}",
          release, install_advice(release)));
    }
    return Nvrtc{*library};
  }();
  return loaded;
}

std::string target_of(const Gpu& gpu) {
  // For an older architecture than the card's, the driver finishes the compilation.
  if (gpu.lowered) return fmt::format("compute_{}", gpu.architecture);
  return fmt::format("sm_{}{}", gpu.architecture, gpu.is_hopper() ? "a" : "");
}

/// Of the headers, and of the kernels whose names start with `prefix`.
std::string digest_of_files(std::string_view prefix) {
  std::string digests;
  for (const KernelFile& file : kernel_files()) {
    const std::string_view name = file.name;
    if (name.ends_with(".cuh") || name.starts_with(prefix)) digests += digest(file.text);
  }
  return digest(digests);
}

std::string compile(const Gpu& gpu, const std::string& file, const std::string& header) {
  const Nvrtc& api = nvrtc(gpu);
  std::vector<const char*> names = {"group.cuh"};
  std::vector<const char*> texts = {header.c_str()};
  for (const KernelFile& each : kernel_files()) {
    names.push_back(each.name);
    texts.push_back(each.text);
  }
  const std::string main = fmt::format("#include \"{}\"\n", file);
  Program program = nullptr;
  api.create(&program, main.c_str(), "main.cu", static_cast<int>(names.size()), texts.data(),
             names.data());
  const std::shared_ptr<void> destroyer(nullptr, [&](void*) { api.destroy.status(&program); });

  const auto fetch = [&](const Entry<Program, size_t*>& size_of, const Entry<Program, char*>& get) {
    size_t size = 0;
    size_of(program, &size);
    std::string content(size, '\0');
    get(program, content.data());
    return content;
  };
  const std::string target = "-arch=" + target_of(gpu);
  std::vector<const char*> options = {target.c_str(), "-std=c++17", "-default-device", "-w"};
  int major = 0;
  int minor = 0;
  api.version(&major, &minor);
  if (major * 100 + minor < 1204 && file.starts_with("hopper")) {
    throw Unavailable(
        fmt::format("NVRTC {}.{} is too old for this GPU's kernels, which need 12.4 or later\n  {}",
                    major, minor, install_advice(major)));
  }
  if (major * 100 + minor >= 1209) options.push_back("--no-cache");  // ours is enough
  if (api.compile.status(program, static_cast<int>(options.size()), options.data()) != 0) {
    trace(header);
    fail("NVRTC cannot compile {} for {}\n{}", file, target_of(gpu),
         fetch(api.log_size, api.log).c_str());
  }
  return gpu.lowered ? fetch(api.ptx_size, api.ptx) : fetch(api.cubin_size, api.cubin);
}

Function load(const Gpu& gpu, const Bytes& code, int shared_bytes) {
  enum { kMostDynamicShared = 8, kSharedCarveout = 9 };
  const Current current(gpu);
  Module module = nullptr;
  driver().load_module(&module, std::string(code.view()).c_str());
  Function function{own(gpu, module, driver().unload_module)};
  driver().find_function(&function.handle, module, "run");
  if (shared_bytes > 0) {
    driver().set_function_attribute(function.handle, kMostDynamicShared, shared_bytes);
    // Kernels can share a multiprocessor only if they divide its memory alike.
    driver().set_function_attribute(function.handle, kSharedCarveout, 100);
  }
  return function;
}

}  // namespace

std::shared_ptr<const Function> Compiler::get(const std::string& file, const std::string& header,
                                              int shared_bytes) {
  const std::string question = fmt::format("code of {} {} {} for {}", file, digest_of_files(file),
                                           digest(header), target_of(gpu_));
  std::unique_lock lock(mutex_);
  Slot& slot = slots_[question];
  lock.unlock();

  const std::lock_guard compiling(slot.compiling);
  if (auto function = slot.function.lock()) return function;
  std::optional<Bytes> code = cache_.find(question);
  if (!code) code = cache_.store(question, compile(gpu_, file, header));
  auto function = std::make_shared<Function>(load(gpu_, *code, shared_bytes));
  function->question = question;
  slot.function = function;
  return function;
}

std::string kernels_digest() { return digest_of_files(""); }

void require_nvrtc(const Gpu& gpu) { nvrtc(gpu); }

}  // namespace conrod::cuda
