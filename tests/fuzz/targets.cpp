#include "targets.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/report.h"
#include "dice.h"

namespace conrod::fuzz {
namespace {

constexpr int64_t kMostInputElements = 1 << 16;
constexpr double kRunSeconds = 0.1;

struct Deaf : Listener {
  void note(const std::string& /*message*/) override {}
};

struct ScratchFolder {
  std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("conrod-fuzz-{}", getpid());

  ScratchFolder() { std::filesystem::create_directory(path); }
  ~ScratchFolder() { std::filesystem::remove_all(path); }
};

Datum made_up(const engine::Port& port, ir::Binding& binding, bool wild, Dice& dice) {
  if (port.declared.optional && dice.one_in(2)) return {};
  Shape shape;
  for (const ir::Dim& dim : port.type.shape) {
    if (const std::string* symbol = dim.symbol_name()) binding.try_emplace(*symbol, dice.below(6));
    shape.push_back(dim.evaluate(binding));
  }
  if (!port.type.is_tensor()) shape.assign(dice.below(4), 2);
  CONROD_CHECK(element_count(shape) <= kMostInputElements, "the input is too large to be quick");
  const Tensor tensor = dice.tensor(port.dtype().value_or(DType::Float32), shape, wild);
  return port.declared.sequence ? Datum(Sequence(dice.below(3), tensor)) : tensor;
}

}  // namespace

void feed(void (*target)(const Bytes&), std::string_view input) {
  const Deaf deaf;
  attempt([&] { target(Bytes(std::string(input))); });
}

void run_briefly(const engine::Engine& engine, std::string_view seed) {
  Dice dice(std::stoul(digest(seed).substr(0, 7), nullptr, 16));
  // The second run also shows that the engine survives an error in the first.
  for (const bool wild : {true, false}) {
    attempt([&] {
      ir::Binding binding;
      Data inputs;
      for (const engine::Port& port : engine.signature().inputs()) {
        inputs.push_back(made_up(port, binding, wild, dice));
      }
      engine.run(inputs, {.timeout = kRunSeconds});
    });
  }
}

std::string scratch_file(const Bytes& content, std::string_view extension) {
  static const ScratchFolder folder;
  std::string path = folder.path / fmt::format("input{}", extension);
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << content.view();
  return path;
}

}  // namespace conrod::fuzz
