// Kernels of our own, compiled from a file and its generated header.
#pragma once

#include <memory>

#include "cuda/queue.h"
#include "cuda/source.h"

namespace conrod::cuda {

struct Grid {
  ir::Dim blocks;
  int threads = 0;
  int layers = 1;
  int shared_bytes = 0;

  /// At least `count` threads, in blocks of `threads`.
  static Grid covering(const ir::Dim& count, int threads = 128) {
    return {ir::divide_up(count, threads), threads};
  }
};

/// A compiled source, and what it takes to launch it.
class Compiled {
 public:
  Compiled(Toolbox& toolbox, Source source, const Grid& grid);

  /// Everything but the addresses.
  Command bind(const ir::Binding& binding) const;
  /// Puts the addresses into a command from `bind`.
  void point(Command& command, const plan::Arguments& arguments, Queue& queue) const;
  void keep() const { cache_->keep(function_->question); }

 private:
  Cache* cache_;
  std::shared_ptr<const Function> function_;
  Grid grid_;
  ir::Dims sizes_;
  std::string fault_;
};

/// A kernel that is one launch of `source`.
std::unique_ptr<plan::Kernel> generate(Toolbox& toolbox, Source source, const Grid& grid);

}  // namespace conrod::cuda
