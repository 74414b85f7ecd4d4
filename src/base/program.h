#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace conrod {

/// Another program, whose standard output is read as it comes. No shell is involved, and it gets no
/// standard input. It is killed if it outlives this object.
class Program {
 public:
  /// Null if the PATH has no program named `arguments[0]`.
  static std::unique_ptr<Program> start(std::vector<std::string> arguments);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// Fills `bytes`. False if the output ends first. It heeds `check_interrupt` while it waits.
  bool read(std::span<char> bytes);

  struct Ending {
    bool succeeded;
    /// The start of its standard error.
    std::string complaints;
  };
  /// Waits for it, once its output has ended.
  Ending finish();

 private:
  Program() = default;

  int process_ = -1;
  int output_ = -1;
  int errors_ = -1;
};

}  // namespace conrod
