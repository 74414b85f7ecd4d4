// Kernels that only move elements, of any type: copies and padding.
#include <numeric>

#include "cpu/copy.h"
#include "cpu/recipe.h"

namespace conrod::cpu {
namespace {

namespace op = ir::op;

class CopyJob : public Job {
 public:
  explicit CopyJob(const Problem& problem)
      : Job(problem),
        copy_(problem.output.dtype, problem.output.shape, problem.inputs[0].strides,
              problem.output.strides) {}

 private:
  void compute(const plan::Arguments& arguments) const override {
    copy_.run(machine_, arguments.inputs[0], arguments.outputs[0]);
  }

  Copy copy_;
};

/// The positions that `count` of padding show, before or after an axis of `size`.
struct Shown {
  int64_t first;
  int64_t step;
};

Shown shown_by(op::Pad::Mode mode, bool after, int64_t count, int64_t size) {
  switch (mode) {
    case op::Pad::Mode::Reflect: return {after ? size - 2 : count, -1};
    case op::Pad::Mode::Wrap: return {after ? 0 : size - count, 1};
    default: return {after ? size - 1 : 0, 0};
  }
}

/// Copies the input, and then fills the slabs before and after it, from the last axis to the first.
/// A slab spans the padding of the later axes, so the output holds all that it may have to show.
class PadJob : public Job {
 public:
  explicit PadJob(const Problem& problem) : Job(problem) {
    const View& in = problem.inputs[0];
    const View& out = problem.output;
    const op::Pad& pad = *problem.group.anchored<op::Pad>();
    const Shape before = ir::evaluate(pad.before, problem.binding);
    Shape shape = in.shape;
    int64_t inside = std::inner_product(before.begin(), before.end(), out.strides.begin(), 0L);
    parts_.push_back({kInput, 0, inside, {out.dtype, shape, in.strides, out.strides}});
    for (int axis = out.rank() - 1; axis >= 0; --axis) {
      const int64_t stride = out.strides[axis];
      for (const bool after : {false, true}) {
        const int64_t count =
            after ? out.shape[axis] - in.shape[axis] - before[axis] : before[axis];
        if (count == 0) continue;
        shape[axis] = count;
        const int64_t to = inside + (after ? in.shape[axis] : -count) * stride;
        if (pad.mode == op::Pad::Mode::Constant) {
          parts_.push_back({kFill, 0, to, {out.dtype, shape, Shape(out.rank(), 0), out.strides}});
          continue;
        }
        const auto [first, step] = shown_by(pad.mode, after, count, in.shape[axis]);
        Shape steps = out.strides;
        steps[axis] *= step;
        parts_.push_back(
            {kOutput, inside + first * stride, to, {out.dtype, shape, steps, out.strides}});
      }
      shape[axis] = out.shape[axis];
      inside -= before[axis] * stride;
    }
  }

 private:
  enum Source : uint8_t { kInput, kFill, kOutput };
  struct Part {
    Source source;
    int64_t from;
    int64_t to;
    Copy copy;
  };

  void compute(const plan::Arguments& arguments) const override {
    void* output = arguments.outputs[0];
    for (const Part& part : parts_) {
      const void* source = part.source == kOutput ? output : arguments.inputs[part.source];
      part.copy.run(machine_, source, output, part.from, part.to);
    }
  }

  std::vector<Part> parts_;
};

/// Null if the padding shows the input more than once over.
LaunchPtr bind_pad(const Problem& problem) {
  const op::Pad& pad = *problem.group.anchored<op::Pad>();
  if (pad.mode == op::Pad::Mode::Reflect || pad.mode == op::Pad::Mode::Wrap) {
    for (int axis = 0; const int64_t size : problem.inputs[0].shape) {
      const int64_t most = pad.mode == op::Pad::Mode::Wrap ? size : size - 1;
      if (max(pad.before[axis], pad.after[axis]).evaluate(problem.binding) > most) return nullptr;
      ++axis;
    }
  }
  return launch<PadJob>(problem);
}

}  // namespace

Recipes copy_recipes(const Problem& typical) {
  const auto& steps = typical.group.formula.steps;
  if (steps.size() > 1 || typical.inputs.size() != 1 ||
      steps[0].kind != plan::Formula::Step::Kind::Load ||
      typical.inputs[0].dtype != typical.output.dtype) {
    return {};
  }
  return {{"copy", launch<CopyJob>}};
}

Recipes pad_recipes(const Problem& /*typical*/) { return {{"pad", bind_pad}}; }

}  // namespace conrod::cpu
