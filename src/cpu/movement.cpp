// Kernels that only move elements, of any type: copies, padding and gathering.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "cpu/loops.h"
#include "cpu/recipe.h"

namespace conrod::cpu {
namespace {

namespace op = ir::op;

class Copy {
 public:
  Copy(DType dtype, const Shape& shape, const Shape& from, const Shape& to)
      : size_(size_of(dtype)), grid_(Grid::following_output(shape, {from, to})) {}

  /// The offsets count elements.
  void run(Machine& machine, const void* from, void* to, int64_t from_offset = 0,
           int64_t to_offset = 0) const {
    grid_.for_blocks(machine, grid_.columns.step() == 1 ? 0.1 : 0.5, [&](const Block& block) {
      copy_matrix(size_,
                  {static_cast<const char*>(from) + (from_offset + grid_.offset(block, 0)) * size_,
                   grid_.rows.step(0), grid_.columns.step(0)},
                  {static_cast<char*>(to) + (to_offset + grid_.offset(block, 1)) * size_,
                   grid_.rows.step(1), grid_.columns.step(1)},
                  block.rows, block.columns);
    });
  }

 private:
  int64_t size_;
  Grid grid_;
};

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

int gather_axis(const plan::Group& group) {
  const auto* gather = group.anchored<op::Gather>();
  return gather != nullptr ? gather->axis : group.anchored<op::GatherElements>()->axis;
}

/// The strides of the data and of the indices along the output's axes, and the output's own.
std::vector<Shape> gather_strides(const Problem& problem) {
  const int axis = gather_axis(problem.group);
  Shape data = problem.inputs[0].strides;
  Shape indices = problem.inputs[1].strides;
  data[axis] = 0;
  if (problem.group.anchor->is<op::Gather>()) {
    data.insert(data.erase(data.begin() + axis), indices.size(), 0);
    indices.insert(indices.begin(), axis, 0);
    indices.resize(data.size(), 0);
  }
  return {data, indices, problem.output.strides};
}

class GatherJob : public Job {
 public:
  explicit GatherJob(const Problem& problem)
      : Job(problem),
        grid_(Grid::following_output(problem.output.shape, gather_strides(problem))),
        size_(size_of(problem.output.dtype)),
        wide_indices_(problem.inputs[1].dtype == DType::Int64),
        axis_{problem.inputs[0].shape[gather_axis(problem.group)],
              problem.inputs[0].strides[gather_axis(problem.group)]} {}

 private:
  enum Operand : uint8_t { kData, kIndices, kOutput };

  int64_t offset_of(const void* indices, int64_t at) const {
    return indexed_offset(wide_indices_ ? static_cast<const int64_t*>(indices)[at]
                                        : static_cast<const int32_t*>(indices)[at],
                          axis_);
  }

  template <int Size>
  void gather(const plan::Arguments& arguments, const Block& block) const {
    constexpr int64_t kLongRow = 16;
    const void* indices = arguments.inputs[kIndices];
    const auto locate = [&](Operand operand) {
      return std::array{grid_.offset(block, operand), grid_.rows.step(operand),
                        grid_.columns.step(operand)};
    };
    const auto [data, data_row, data_column] = locate(kData);
    const auto [index, index_row, index_column] = locate(kIndices);
    const auto [output, output_row, output_column] = locate(kOutput);
    for (int64_t row = 0; row < block.rows; ++row) {
      const char* from =
          static_cast<const char*>(arguments.inputs[kData]) + (data + row * data_row) * Size;
      char* to = static_cast<char*>(arguments.outputs[0]) + (output + row * output_row) * Size;
      int64_t offset = offset_of(indices, index + row * index_row);
      if (index_column == 0 && block.columns >= kLongRow) {
        copy_matrix(Size, {from + offset * Size, 0, data_column}, {to, 0, output_column}, 1,
                    block.columns);
        continue;
      }
      for (int64_t column = 0; column < block.columns; ++column) {
        if (index_column != 0)
          offset = offset_of(indices, index + row * index_row + column * index_column);
        std::memcpy(to + column * output_column * Size,
                    from + (offset + column * data_column) * Size, Size);
      }
    }
  }

  void compute(const plan::Arguments& arguments) const override {
    grid_.for_blocks(machine_, grid_.columns.step(kIndices) == 0 ? 0.2 : 2,
                     [&](const Block& block) {
                       with_size(size_, [&](auto size) { gather<size>(arguments, block); });
                     });
  }

  Grid grid_;
  int64_t size_;
  bool wide_indices_;
  simd::Span axis_;
};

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

Recipes gather_recipes(const Problem& typical) {
  const DType indices = typical.inputs[1].dtype;
  if (indices != DType::Int64 && indices != DType::Int32) return {};
  return {{"gather", launch<GatherJob>}};
}

}  // namespace conrod::cpu
