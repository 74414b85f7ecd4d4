#include "cuda/generated.h"

#include <algorithm>

namespace conrod::cuda {
namespace {

class SingleLaunch final : public plan::Launch {
 public:
  SingleLaunch(const Compiled& compiled, const ir::Binding& binding)
      : compiled_(compiled), command_(compiled.bind(binding)) {}

  void run(const plan::Arguments& arguments, plan::Queue& queue) const override {
    if (command_.grid[0] == 0) return;
    Command command = command_;
    compiled_.point(command, arguments, Queue::from(queue));
    Queue::from(queue).sink().launch(command);
  }

 private:
  const Compiled& compiled_;
  Command command_;
};

class SingleKernel final : public plan::Kernel {
 public:
  explicit SingleKernel(Compiled compiled) : compiled_(std::move(compiled)) {}

  std::unique_ptr<plan::Launch> bind(const ir::Binding& binding, plan::Queue&) const override {
    return std::make_unique<SingleLaunch>(compiled_, binding);
  }
  void keep() const override { compiled_.keep(); }

 private:
  Compiled compiled_;
};

}  // namespace

Compiled::Compiled(Toolbox& toolbox, Source source, const Grid& grid)
    : cache_(&toolbox.compiler.cache()),
      grid_(grid),
      sizes_(source.arguments()),
      fault_(source.fault()) {
  source.constant("THREADS", grid.threads).constant("SHARED_BYTES", grid.shared_bytes);
  source.expect_threads(grid.blocks * grid.threads);
  function_ = toolbox.compiler.get(source.file(), source.header(), grid.shared_bytes);
}

Command Compiled::bind(const ir::Binding& binding) const {
  const int64_t blocks = grid_.blocks.evaluate(binding);
  CONROD_CHECK(blocks <= INT32_MAX, "a kernel would need {} blocks, more than CUDA can launch",
               blocks);
  Command command{function_.get(),
                  {static_cast<unsigned>(blocks), static_cast<unsigned>(grid_.layers), 1},
                  static_cast<unsigned>(grid_.threads),
                  static_cast<unsigned>(grid_.shared_bytes)};
  for (const ir::Dim& size : sizes_) command.words.push_back(size.evaluate(binding));
  if (sizes_.empty()) command.words.push_back(0);
  return command;
}

void Compiled::point(Command& command, const plan::Arguments& arguments, Queue& queue) const {
  // The layout of `Args` in operand.cuh, whose arrays are never empty.
  std::vector<uint64_t> words;
  const auto add = [&](const void* address) {
    words.push_back(reinterpret_cast<uintptr_t>(address));
  };
  std::ranges::for_each(arguments.inputs, add);
  if (arguments.inputs.empty()) add(nullptr);
  std::ranges::for_each(arguments.outputs, add);
  add(queue.fault());
  words.push_back(fault_.empty() ? 0 : queue.fault_site(fault_));
  words.push_back(arguments.backwards ? 1 : 0);
  command.words.insert(command.words.begin(), words.begin(), words.end());
}

std::unique_ptr<plan::Kernel> generate(Toolbox& toolbox, Source source, const Grid& grid) {
  return std::make_unique<SingleKernel>(Compiled(toolbox, std::move(source), grid));
}

}  // namespace conrod::cuda
