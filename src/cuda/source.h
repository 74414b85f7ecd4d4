// The generated header that fits a kernel's file to one group.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/group.h"

namespace conrod::cuda {

/// How a kernel addresses an operand: for each of its indices, the axes that the index runs over,
/// outermost first. Vectors lie along the last index.
using Indexing = std::vector<ir::Axes>;

/// The number of values that an index over `axes` takes.
ir::Dim extent(const ir::Dims& shape, const ir::Axes& axes);

/// Whether `width` elements along the last index can be moved by one aligned access.
bool is_vectorised(const plan::Operand& operand, const Indexing& indexing, int width);

/// The kernels' name for a type, or nothing if they cannot hold it.
std::optional<std::string> type_name(DType dtype);

class Source {
 public:
  /// Defines the group's formula as `Epilogue`, its first output as `Output`, and `WIDTH`: the
  /// number of elements that they take at once.
  Source(std::string file, const plan::Group& group, const Indexing& indexing, int width);

  Source& constant(const std::string& name, int64_t value);
  Source& flag(const std::string& name, bool value) { return constant(name, value ? 1 : 0); }
  Source& real(const std::string& name, float value);
  Source& macro(const std::string& name, const std::string& text);
  /// Compiled in if it is constant, and otherwise an argument.
  Source& size(const std::string& name, const ir::Dim& value);
  /// Defines `name(i)`.
  Source& sizes(const std::string& name, const ir::Dims& values);
  Source& input(const std::string& name, int slot, const plan::Operand& operand,
                const Indexing& indexing, int width);
  Source& output(const std::string& name, int slot, const plan::Operand& operand,
                 const Indexing& indexing, int width);
  /// Gives the kernel one more input, and defines `name` as its number.
  Source& slot(const std::string& name) { return constant(name, static_cast<int64_t>(inputs_++)); }
  /// Defines `First`: the formula of a group whose inputs come first, and whose result is not
  /// stored.
  Source& first_formula(const plan::Group& group, const Indexing& indexing, int width);

  /// The kernel may report a fault, whose two numbers take the place of each "{}".
  Source& reports(std::string message) {
    fault_ = std::move(message);
    return *this;
  }
  /// The kernel calls `resolve`.
  Source& checks_indices() { return reports("index {} is out of range for an axis of size {}"); }

  /// Widens the indices if they could not address all of `operand`.
  Source& spans(const plan::Operand& operand);
  /// Widens the indices if they could not number that many threads.
  void expect_threads(const ir::Dim& count) { reaches(count); }

  const std::string& file() const { return file_; }
  std::string header() const;
  /// The sizes that are arguments, in order.
  const ir::Dims& arguments() const { return arguments_; }
  /// Empty if it reports none.
  const std::string& fault() const { return fault_; }

 private:
  void define_operand(const std::string& name, const std::string& data,
                      const plan::Operand& operand, const Indexing& indexing, int width);
  struct FormulaNames;
  void define_formula(const FormulaNames& names, const plan::Group& group, const Indexing& indexing,
                      int width);
  std::string offset(const plan::Operand& operand, const ir::Axes& axes, const std::string& index);
  std::string expression(const ir::Dim& dim);
  void reaches(const ir::Dim& dim);

  std::string file_;
  size_t inputs_;
  size_t outputs_;
  std::string body_;
  ir::Dims arguments_;
  bool wide_ = false;
  std::string fault_;
};

}  // namespace conrod::cuda
