#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "plan/backend.h"

namespace conrod::cpu {

/// A seeded group, whose operands lie in random layouts with gaps between their elements.
class RandomGroup {
 public:
  using Layout = plan::Demand::Layout;

  explicit RandomGroup(uint32_t seed) : random_(seed) {}

  /// Both ends included.
  int64_t between(int64_t low, int64_t high);
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  Shape shape(int rank, int64_t most);
  /// `shape` with some of its sizes turned to 1.
  Shape thinned(Shape shape);

  /// Floats lie in [-1, 1], and integers in [-limit, limit), or are 0 if that is empty.
  void input(const Shape& shape, Layout layout = Layout::Any, bool constant = false,
             DType dtype = DType::Float32, int64_t limit = 2);
  /// Later inputs hold only what a BFloat16 can, so that the tactics that round to it are checked.
  void coarsen() { coarse_ = true; }
  /// Puts a NaN or an infinity into a few of an input's elements.
  void spoil(int input);
  /// Turns about half of the last input's elements into zeros, ties and the ends of their range.
  void roughen();

  /// Takes all the inputs so far.
  void anchor(const ir::Op& op);
  /// For a group with no anchor.
  void set_shape(const Shape& shape) { shape_ = shape; }

  // Each adds a step to the formula, and gives its number.
  int load(DType dtype = DType::Float32);
  int immediate(float value);
  int apply(ir::Fn fn, std::vector<int> arguments, DType dtype = DType::Float32);
  /// Adds continuous functions of the last step, such as follow an anchor in a model.
  void epilogue();

  /// Holds every tactic on every instruction set against the reference, and counts their names.
  void check(Layout output, std::map<std::string, int>& tactics_run);

 private:
  struct Stored {
    plan::Operand operand;
    Tensor memory;
    /// Of each element, in `memory`.
    std::vector<int64_t> offsets;

    void* first() const { return memory.data<char>() + offsets[0] * size_of(memory.dtype()); }
  };
  Stored store(const Shape& shape, Layout layout, DType dtype);
  int add_step(plan::Formula::Step step);

  std::mt19937 random_;
  plan::Group group_;
  std::vector<Stored> inputs_;
  Shape shape_;
  /// Set for an anchor that gives positions too.
  bool has_positions_ = false;
  bool coarse_ = false;
};

/// A shape with one long axis.
Shape lopsided(RandomGroup& group, int rank);

/// Checks `count` groups that `make` fills in, and expects each of `tactics` to have run.
void check_groups(int count, plan::Demand::Layout output, const std::vector<std::string>& tactics,
                  FunctionRef<void(RandomGroup&)> make);

}  // namespace conrod::cpu
