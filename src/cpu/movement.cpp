// Kernels that only move elements, of any type: copies, padding and gathering.
#include <algorithm>
#include <cstring>

#include "cpu/loops.h"
#include "cpu/recipe.h"

namespace conrod::cpu {
namespace {

namespace op = ir::op;

class Copy {
 public:
  Copy(DType dtype, const Shape& shape, const Shape& from, const Shape& to)
      : size_(size_of(dtype)), grid_(Grid::following_output(shape, {from, to})) {}

  /// `to_offset` counts elements.
  void run(Machine& machine, const void* from, void* to, int64_t to_offset = 0) const {
    grid_.for_blocks(machine, grid_.columns.step() == 1 ? 0.1 : 0.5, [&](const Block& block) {
      copy_matrix(size_,
                  {static_cast<const char*>(from) + grid_.offset(block, 0) * size_,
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

/// Fills the slabs before and after the input on each axis, and copies the input between them.
class PadJob : public Job {
 public:
  explicit PadJob(const Problem& problem) : Job(problem) {
    const View& in = problem.inputs[0];
    const View& out = problem.output;
    const Shape before = ir::evaluate(problem.group.anchored<op::Pad>()->before, problem.binding);
    Shape shape = out.shape;
    int64_t offset = 0;
    const auto fill = [&](int axis, int64_t first, int64_t count) {
      shape[axis] = count;
      if (count == 0) return;
      parts_.push_back({1,
                        offset + first * out.strides[axis],
                        {out.dtype, shape, Shape(out.rank(), 0), out.strides}});
    };
    for (int axis = 0; axis < out.rank(); ++axis) {
      const int64_t end = before[axis] + in.shape[axis];
      fill(axis, 0, before[axis]);
      fill(axis, end, out.shape[axis] - end);
      shape[axis] = in.shape[axis];
      offset += before[axis] * out.strides[axis];
    }
    parts_.push_back({0, offset, {out.dtype, shape, in.strides, out.strides}});
  }

 private:
  struct Part {
    int input;
    int64_t offset;
    Copy copy;
  };

  void compute(const plan::Arguments& arguments) const override {
    for (const Part& part : parts_) {
      part.copy.run(machine_, arguments.inputs[part.input], arguments.outputs[0], part.offset);
    }
  }

  std::vector<Part> parts_;
};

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
    const int64_t index = wide_indices_ ? static_cast<const int64_t*>(indices)[at]
                                        : static_cast<const int32_t*>(indices)[at];
    CONROD_CHECK(index >= -axis_.count && index < axis_.count,
                 "index {} is out of range for an axis of size {}", int64_t{index}, axis_.count);
    return (index < 0 ? index + axis_.count : index) * axis_.step;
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

Recipes pad_recipes(const Problem& typical) {
  if (typical.group.anchored<op::Pad>()->mode != op::Pad::Mode::Constant) return {};
  return {{"pad", launch<PadJob>}};
}

Recipes gather_recipes(const Problem& typical) {
  const DType indices = typical.inputs[1].dtype;
  if (indices != DType::Int64 && indices != DType::Int32) return {};
  return {{"gather", launch<GatherJob>}};
}

}  // namespace conrod::cpu
