// Formulas on any mix of types: the reference's own functions, on a chunk of elements at a time.
#include "cpu/flat.h"
#include "cpu/recipe.h"
#include "reference/chunks.h"
#include "reference/elements.h"
#include "reference/evaluate.h"

namespace conrod::cpu {
namespace {

/// The values of a `Sizes` or an `Iota`, which depend on nothing but the binding.
Tensor known_anchor(const Problem& problem) {
  if (!problem.group.anchor) return {};
  return std::get<Tensor>(reference::evaluate(*problem.group.anchor, {}, problem.binding)[0]);
}

/// The operands are the inputs, the output, the anchor, and last any scalar.
Loops formula_loops(const Problem& problem, const Tensor& anchor) {
  const View& output = problem.output;
  const Shape still(output.rank(), 0);
  const View known = {anchor.dtype(), anchor.shape(), dense_strides(anchor.shape())};
  std::vector<Shape> strides = problem.strides();
  strides.push_back(problem.group.anchor ? known.broadcast_strides(output.rank()) : still);
  strides.push_back(still);

  std::vector<int> axes = memory_order(output.strides);
  Loops loops(output.shape, strides, axes);
  constexpr int64_t kShortRun = 8;  // finding its start costs more than a stride does
  if (loops.rank() == 1 || loops.inner() >= kShortRun) return loops;
  const auto longest = std::ranges::max_element(axes, {}, [&](int i) { return output.shape[i]; });
  std::rotate(longest, longest + 1, axes.end());
  return {output.shape, strides, axes};
}

class MixedJob : public Job {
 public:
  explicit MixedJob(const Problem& problem)
      : Job(problem),
        anchor_(known_anchor(problem)),
        loops_(formula_loops(problem, anchor_)),
        output_(static_cast<int>(problem.inputs.size())) {
    std::vector<int> terms;
    for (const plan::Formula::Step& step : problem.group.formula.steps) {
      terms.push_back(add_step(problem, step, terms));
    }
    result_ = add_cast(terms.back(), problem.output.dtype);
    chunks_ = workspace_.add<Room>(std::ssize(terms_), machine_.threads());
  }

 private:
  using Room = std::array<double, reference::kChunk>;

  /// A chunk that is read from an operand of the loops, or else made by `map` from earlier ones.
  struct Term {
    DType dtype;
    int operand = -1;
    /// The operand's elements, unless it is an input.
    const void* known = nullptr;
    ir::op::Map map;
    std::vector<int> arguments;
  };

  int add(Term term) {
    terms_.push_back(std::move(term));
    return static_cast<int>(terms_.size()) - 1;
  }

  int add_cast(int term, DType to) {
    if (terms_[term].dtype == to) return term;
    return add({.dtype = to, .map = {ir::Fn::Cast, to}, .arguments = {term}});
  }

  int add_step(const Problem& problem, const plan::Formula::Step& step,
               const std::vector<int>& earlier) {
    using enum plan::Formula::Step::Kind;
    if (step.kind == Load) {
      return add_cast(add({problem.inputs[step.input].dtype, step.input}), step.dtype);
    }
    if (step.kind == Anchor) {
      return add_cast(add({anchor_.dtype(), output_ + 1, anchor_.data()}), step.dtype);
    }
    if (step.kind == Immediate) return add({step.value.dtype(), output_ + 2, step.value.data()});
    Term term = {.map = {step.fn, step.dtype}};
    std::vector<reference::Chunk> operands;
    for (const int argument : step.arguments) {
      term.arguments.push_back(earlier[argument]);
      operands.push_back({terms_[earlier[argument]].dtype});
    }
    term.dtype = reference::mapped_type(term.map, operands);
    return add(std::move(term));
  }

  void compute(const plan::Arguments& arguments) const override {
    constexpr int64_t kTask = 8 * reference::kChunk;
    const int64_t count = loops_.count();
    const double cycles = 3 * static_cast<double>(count) * static_cast<double>(terms_.size());
    machine_.for_each(ceil_div(count, kTask), cycles, [&](int64_t task, int worker) {
      const int64_t end = std::min(count, (task + 1) * kTask);
      for (int64_t first = task * kTask; first < end; first += reference::kChunk) {
        compute_chunk(arguments, first, std::min(reference::kChunk, end - first),
                      chunks_.in(arguments, worker));
      }
    });
  }

  void compute_chunk(const plan::Arguments& arguments, int64_t first, int64_t count,
                     Room* chunks) const {
    for (Room* chunk = chunks; const Term& term : terms_) {
      if (term.operand >= 0) {
        const void* data = term.operand < output_ ? arguments.inputs[term.operand] : term.known;
        Flat{loops_, term.operand, size_of(term.dtype)}.read(data, first, count, chunk++);
        continue;
      }
      std::array<reference::Chunk, 3> operands{};
      size_t arity = 0;
      for (const int i : term.arguments) operands[arity++] = {terms_[i].dtype, chunks + i};
      reference::map_chunk(term.map, std::span(operands).first(arity), chunk++, count);
    }
    const Flat output = {loops_, output_, size_of(terms_[result_].dtype)};
    output.write(chunks + result_, first, count, arguments.outputs[0]);
  }

  Tensor anchor_;
  Loops loops_;
  /// The output's number among the operands of the loops.
  int output_;
  std::vector<Term> terms_;
  int result_ = 0;
  Workspace::Array<Room> chunks_;
};

LaunchPtr bind_mixed(const Problem& problem) {
  // A launch keeps its anchor's values, and many launches may be kept.
  constexpr int64_t kMostKept = 1 << 16;
  const auto* iota = problem.group.anchored<ir::op::Iota>();
  if (iota != nullptr && iota->length.evaluate(problem.binding) > kMostKept) return nullptr;
  return launch<MixedJob>(problem);
}

}  // namespace

Recipes mixed_recipes(const Problem& typical) {
  using reference::has_arithmetic;
  if (!has_arithmetic(typical.output.dtype) ||
      !std::ranges::all_of(typical.inputs, has_arithmetic, &View::dtype) ||
      !std::ranges::all_of(typical.group.formula.steps, has_arithmetic,
                           &plan::Formula::Step::dtype)) {
    return {};
  }
  return {{"mixed", bind_mixed}};
}

}  // namespace conrod::cpu
