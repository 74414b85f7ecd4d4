// Gathers and scatters. Each pairs the elements of a plain tensor, which is a gather's result or a
// scatter's updates, with those that the indices address in the data.
#include <algorithm>
#include <cstring>

#include "cpu/copy.h"
#include "cpu/recipe.h"
#include "reference/elements.h"

namespace conrod::cpu {
namespace {

namespace op = ir::op;

class Addressing {
 public:
  enum Operand : uint8_t { kData, kIndices, kPlain };

  Addressing(const ir::Op& anchor, const View& data, const View& indices, const View& plain)
      : wide_(indices.dtype == DType::Int64),
        strides_{data.strides, indices.strides, plain.strides} {
    if (const auto* rows = anchor.as<op::Gather>()) {
      take_axes(data, rows->axis, 1, indices.rank());
      strides_[kIndices].insert(strides_[kIndices].begin(), rows->axis, 0);
    } else if (const auto* picks = anchor.as<op::GatherElements>()) {
      take_axes(data, picks->axis, 1, 1);
    } else if (const auto* puts = anchor.as<op::ScatterElements>()) {
      take_axes(data, puts->axis, 1, 1);
    } else {
      const int shared = anchor.is<op::GatherNd>() ? anchor.as<op::GatherNd>()->batch_axes : 0;
      take_axes(data, shared, indices.shape.back(), indices.rank() - 1 - shared);
      index_step_ = strides_[kIndices].back();
      strides_[kIndices].pop_back();
    }
    strides_[kIndices].resize(plain.rank(), 0);
  }

  /// Of each `Operand`, along the plain tensor's axes.
  const std::vector<Shape>& strides() const { return strides_; }

  /// Calls `visit(data, plain, count)` with the offsets of each run of the block's columns that
  /// share an address.
  template <class Visit>
  void for_runs(const Grid& grid, const Block& block, const void* indices, Visit visit) const {
    if (wide_) return for_runs_by(grid, block, static_cast<const int64_t*>(indices), visit);
    for_runs_by(grid, block, static_cast<const int32_t*>(indices), visit);
  }

 private:
  /// The indices address `count` axes of the data, whose place `by` axes of the plain tensor take.
  void take_axes(const View& data, int first, int64_t count, int by) {
    for (int axis = first; axis < first + count; ++axis)
      axes_.push_back({data.shape[axis], data.strides[axis]});
    Shape& steps = strides_[kData];
    steps.insert(steps.erase(steps.begin() + first, steps.begin() + first + count), by, 0);
  }

  template <class Index, class Visit>
  void for_runs_by(const Grid& grid, const Block& block, const Index* indices, Visit visit) const {
    if (axes_.size() == 1) {
      return walk(grid, block, visit, [indices, axis = axes_[0]](int64_t at) {
        return indexed_offset(indices[at], axis);
      });
    }
    walk(grid, block, visit, [&](int64_t at) {
      int64_t offset = 0;
      for (const simd::Span& axis : axes_)
        offset += indexed_offset(indices[std::exchange(at, at + index_step_)], axis);
      return offset;
    });
  }

  template <class Visit, class Address>
  [[gnu::noinline]] static void walk(const Grid& grid, Block block, Visit visit, Address address) {
    // Copies, since a visit writes bytes, and might for all the compiler knows change the
    // originals.
    const auto locate = [&](Operand operand) {
      return std::array{grid.offset(block, operand), grid.rows.step(operand),
                        grid.columns.step(operand)};
    };
    auto [data, data_row, data_column] = locate(kData);
    auto [index, index_row, index_column] = locate(kIndices);
    auto [plain, plain_row, plain_column] = locate(kPlain);
    for (int64_t row = 0; row < block.rows; ++row) {
      if (index_column == 0) {
        visit(data + address(index), plain, block.columns);
      } else {
        for (int64_t i = 0; i < block.columns; ++i) {
          visit(data + i * data_column + address(index + i * index_column),
                plain + i * plain_column, int64_t{1});
        }
      }
      data += data_row;
      index += index_row;
      plain += plain_row;
    }
  }

  bool wide_;
  std::vector<Shape> strides_;
  std::vector<simd::Span> axes_;
  /// Between the parts of one address.
  int64_t index_step_ = 0;
};

template <int Size>
inline void copy_run(const char* from, int64_t from_step, char* to, int64_t to_step,
                     int64_t count) {
  constexpr int64_t kLongRun = 16;
  if (count >= kLongRun) return copy_matrix(Size, {from, 0, from_step}, {to, 0, to_step}, 1, count);
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_step * Size, from + i * from_step * Size, Size);
}

class GatherJob : public Job {
 public:
  explicit GatherJob(const Problem& problem)
      : Job(problem),
        addressing_(problem.group.anchor.value(), problem.inputs[0], problem.inputs[1],
                    problem.output),
        grid_(Grid::following_output(problem.output.shape, addressing_.strides())),
        size_(size_of(problem.output.dtype)) {}

 private:
  template <int Size>
  void gather(const plan::Arguments& arguments, const Block& block) const {
    const auto* from = static_cast<const char*>(arguments.inputs[0]);
    auto* to = static_cast<char*>(arguments.outputs[0]);
    const int64_t from_step = grid_.columns.step(Addressing::kData);
    const int64_t to_step = grid_.columns.step(Addressing::kPlain);
    addressing_.for_runs(
        grid_, block, arguments.inputs[1], [=](int64_t data, int64_t plain, int64_t count) {
          copy_run<Size>(from + data * Size, from_step, to + plain * Size, to_step, count);
        });
  }

  void compute(const plan::Arguments& arguments) const override {
    grid_.for_blocks(machine_, grid_.columns.step(Addressing::kIndices) == 0 ? 0.2 : 2,
                     [&](const Block& block) {
                       with_size(size_, [&](auto size) { gather<size>(arguments, block); });
                     });
  }

  Addressing addressing_;
  Grid grid_;
  int64_t size_;
};

op::Combine combine_of(const plan::Group& group) {
  const auto* elements = group.anchored<op::ScatterElements>();
  return elements != nullptr ? elements->combine : group.anchored<op::ScatterNd>()->combine;
}

/// The updates go in row-major order on one thread, which decides among those that collide.
class ScatterJob : public Job {
 public:
  explicit ScatterJob(const Problem& problem)
      : Job(problem),
        combine_(combine_of(problem.group)),
        copy_(problem.output.dtype, problem.output.shape, problem.inputs[0].strides,
              problem.output.strides),
        addressing_(problem.group.anchor.value(), problem.output, problem.inputs[1],
                    problem.inputs[2]),
        grid_(row_major_grid(problem.inputs[2].shape)),
        size_(size_of(problem.output.dtype)) {}

 private:
  Grid row_major_grid(const Shape& shape) const {
    Loops rows(shape, addressing_.strides(), axis_range(0, static_cast<int>(shape.size())));
    const Loops columns = rows.take_inner();
    return {rows, columns};
  }

  template <int Size>
  void update(const plan::Arguments& arguments, const Block& block) const {
    const auto* from = static_cast<const char*>(arguments.inputs[2]);
    auto* to = static_cast<char*>(arguments.outputs[0]);
    const int64_t from_step = grid_.columns.step(Addressing::kPlain);
    const int64_t to_step = grid_.columns.step(Addressing::kData);
    addressing_.for_runs(grid_, block, arguments.inputs[1],
                         [=, combine = combine_](int64_t data, int64_t plain, int64_t count) {
                           if (Size != sizeof(float) || combine == op::Combine::Replace)
                             return copy_run<Size>(from + plain * Size, from_step, to + data * Size,
                                                   to_step, count);
                           const float* updates = reinterpret_cast<const float*>(from) + plain;
                           float* targets = reinterpret_cast<float*>(to) + data;
                           for (int64_t i = 0; i < count; ++i) {
                             float& target = targets[i * to_step];
                             target = reference::combined(combine, target, updates[i * from_step]);
                           }
                         });
  }

  void compute(const plan::Arguments& arguments) const override {
    copy_.run(machine_, arguments.inputs[0], arguments.outputs[0]);
    grid_.rows.for_runs(0, grid_.rows.count(), [&](int64_t row, int64_t rows) {
      with_size(size_, [&](auto size) {
        update<size>(arguments, {row, rows, 0, grid_.columns.count()});
      });
    });
  }

  op::Combine combine_;
  Copy copy_;
  Addressing addressing_;
  Grid grid_;
  int64_t size_;
};

bool has_plain_indices(const Problem& problem) {
  return problem.inputs[1].dtype == DType::Int64 || problem.inputs[1].dtype == DType::Int32;
}

}  // namespace

Recipes gather_recipes(const Problem& typical) {
  if (!has_plain_indices(typical)) return {};
  return {{"gather", launch<GatherJob>}};
}

Recipes scatter_recipes(const Problem& typical) {
  const DType dtype = typical.output.dtype;
  if (!has_plain_indices(typical) || typical.inputs[0].dtype != dtype ||
      typical.inputs[2].dtype != dtype ||
      (combine_of(typical.group) != op::Combine::Replace && dtype != DType::Float32)) {
    return {};
  }
  return {{"scatter", launch<ScatterJob>}};
}

}  // namespace conrod::cpu
