#include "tools/doctor/doctor.h"

#include <algorithm>

#include "base/cache.h"
#include "base/file.h"
#include "base/loader.h"
#include "base/process.h"
#include "base/program.h"
#include "base/text.h"
#include "base/version.h"
#include "cpu/machine.h"
#include "cuda/backend.h"
#include "cuda/gpu.h"
#include "cuda/installed.h"
#include "tools/doctor/jetson.h"
#include "tools/serving/python.h"

namespace conrod::tools {
namespace {

using Observations = std::vector<Observation>;

Observation found(std::string subject, std::string detail) {
  return {std::move(subject), Observation::State::Found, std::move(detail)};
}

Observation missing(std::string subject, std::string detail, std::string remedy) {
  return {std::move(subject), Observation::State::Missing, std::move(detail), std::move(remedy)};
}

/// An error's last line is its remedy.
Observation failed(std::string subject, const std::string& error) {
  const size_t last = error.rfind("\n  ");
  return missing(std::move(subject), error.substr(0, error.find('\n')),
                 last == std::string::npos ? "" : error.substr(last + 3));
}

Observation examine_cpu() {
  try {
    std::string kernels = cpu::name_of(cpu::chosen_isa());
#if defined(__aarch64__)
    kernels = "NEON";
#endif
    return found("CPU", fmt::format("{} kernels; usable cores: {}", kernels, usable_cores()));
  } catch (const Error& error) {
    return failed("CPU", error.what());
  }
}

void examine_cards(Observations& all) {
  int count = 0;
  if (cuda::find_driver() != nullptr && cuda::driver().init.status(0) == 0) {
    cuda::driver().device_count.status(&count);
  }
  for (int index = 0; index < std::max(count, 1); ++index) {
    const std::string subject = count > 0 ? fmt::format("cuda:{}", index) : "GPU";
    if (const auto obstacle = cuda::obstacle(index)) {
      all.push_back(failed(subject, *obstacle));
    } else {
      const cuda::Gpu& gpu = cuda::Gpu::open(index);
      all.push_back(found(subject, fmt::format("{}, sm_{}", gpu.name, gpu.architecture)));
    }
  }
}

void examine_gpus(Observations& all) {
  if (const auto obstacle = jetson_gpu_obstacle(board_property("compatible"))) {
    all.push_back(
        missing("GPU", *obstacle, "models run on the CPU here; an Orin's GPU can be used"));
    return;
  }
  if (is_static_program()) {
    all.push_back(missing("GPU", "this command is static, and so cannot load a driver",
                          "use the dynamic command, or: pip install conrod"));
    return;
  }
  examine_cards(all);
  for (const cuda::NvidiaLibrary& library : cuda::find_nvidia_libraries()) {
    const bool is_driver = library.title == "driver";
    const bool is_needed = is_driver || library.title == "NVRTC";
    if (library.path.empty()) {
      const char* loss = is_needed ? "a GPU needs it" : "some GPU layers are slower without it";
      all.push_back(
          missing(library.title, fmt::format("no {}: {}", library.file, loss), library.remedy));
    } else {
      all.push_back(found(library.title, fmt::format("{}{}, {}", is_driver ? "for CUDA " : "",
                                                     library.version, library.path)));
    }
  }
}

Observation examine_cache() {
  const std::string remedy = "set CONROD_CACHE_DIR to a folder that you can write to";
  const std::optional<std::string> folder = Cache::default_folder();
  if (!folder) return missing("cache", "no home folder, so every build tunes afresh", remedy);
  try {
    make_private_folder(*folder);
    check_writable(*folder + "/probe");
    return found("cache", *folder);
  } catch (const Error&) {
    return missing("cache", *folder + " cannot be written, so every build tunes afresh", remedy);
  }
}

Observation examine_ffmpeg() {
  const auto path = find_program("ffmpeg");
  return path ? found("ffmpeg", *path)
              : missing("ffmpeg", "not on the PATH: videos as inputs need it", "install ffmpeg");
}

/// The package says on one line each what Python it runs in, and which Ray it has or why none.
void examine_python(Observations& all) {
  try {
    const std::string python = find_python();
    const auto program = Program::start(python_command(python, "ray._doctor"));
    CONROD_CHECK(program, "{} does not start", python);
    std::string answer;
    for (char letter = 0; program->read({&letter, 1});) answer += letter;
    const Program::Ending ending = program->finish();
    const size_t first_end = answer.find('\n');
    CONROD_CHECK(first_end != std::string::npos,
                 "{} cannot import the conrod package: only serving needs it\n"
                 "  pip install 'conrod[ray]', or set CONROD_PYTHON to a Python that has it",
                 python);
    all.push_back(found("Python", fmt::format("{}, {}", answer.substr(0, first_end), python)));
    const std::string ray = answer.substr(first_end + 1);
    all.push_back(ending.succeeded ? found("Ray", ray) : failed("Ray", ray));
  } catch (const Error& error) {
    all.push_back(failed("Python", error.what()));
  }
}

}  // namespace

Observations examine_machine() {
  Observations all = {found("Conrod", fmt::format("{}, {}", version(), program_path())),
                      found("system", system_description())};
  if (std::string board = board_property("model"); !board.empty()) {
    all.push_back(found("board", std::move(board)));
  }
  all.push_back(examine_cpu());
  examine_gpus(all);
  all.push_back(examine_cache());
  all.push_back(examine_ffmpeg());
  examine_python(all);
  return all;
}

std::string as_text(const Observations& observations) {
  std::string text;
  for (const Observation& each : observations) {
    const char* state = each.state == Observation::State::Found ? "found" : "MISSING";
    text += fmt::format("{:<9} {:<8} {}\n", each.subject, state, printable(each.detail));
    if (!each.remedy.empty()) text += fmt::format("{:<18} {}\n", "", printable(each.remedy));
  }
  return text;
}

}  // namespace conrod::tools
