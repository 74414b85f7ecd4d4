// Resampling along one axis, in one pass over the output.
#include "cpu/loops.h"
#include "cpu/recipe.h"

namespace conrod::cpu {
namespace {

class BlendJob : public Job {
 public:
  explicit BlendJob(const Problem& problem)
      : Job(problem),
        axis_(problem.group.anchored<ir::op::Blend>()->axis),
        inputs_(problem.inputs),
        taps_(problem.group.anchor_inputs / 2),
        grid_(Grid::following_output(problem.output.shape, strides_of(problem))),
        table_(workspace_.add<simd::Tap>(taps_ * problem.output.shape[axis_])) {}

 private:
  enum Part : uint8_t { kData, kTable, kResult };

  std::vector<Shape> strides_of(const Problem& problem) const {
    std::vector<Shape> strides = {problem.inputs[0].strides, Shape(problem.output.rank(), 0),
                                  problem.output.strides};
    strides[kData][axis_] = 0;
    strides[kTable][axis_] = taps_;
    return strides;
  }

  void fill_table(const plan::Arguments& arguments) const {
    const simd::Span source = {inputs_[0].shape[axis_], inputs_[0].strides[axis_]};
    simd::Tap* tap = table_.in(arguments);
    for (int64_t at = 0; at < inputs_[1].shape[0]; ++at) {
      for (int i = 1; i < 2 * taps_; i += 2) {
        const auto* indices = static_cast<const int64_t*>(arguments.inputs[i]);
        *tap++ = {indexed_offset(indices[at * inputs_[i].strides[0]], source),
                  input_of(arguments, i + 1)[at * inputs_[i + 1].strides[0]]};
      }
    }
  }

  void blend(const plan::Arguments& arguments, const Block& block) const {
    const auto& [rows, columns] = grid_;
    const float* in = input_of(arguments, 0) + grid_.offset(block, kData);
    const simd::Tap* table = table_.in(arguments) + grid_.offset(block, kTable);
    float* out = output_of(arguments) + grid_.offset(block, kResult);
    const std::array steps = {columns.step(kData), columns.step(kTable), columns.step(kResult)};
    if (steps == std::array<int64_t, 3>{1, 0, 1}) {
      return machine_.window.blend({in,
                                    {block.rows, rows.step(kData)},
                                    {table, table + taps_},
                                    rows.step(kTable),
                                    block.columns,
                                    out,
                                    rows.step(kResult)});
    }
    for (int64_t row = 0; row < block.rows; ++row) {
      for (int64_t column = 0; column < block.columns; ++column) {
        float sum = -0.F;
        for (const simd::Tap& tap : std::span(table + column * steps[kTable], taps_))
          sum += in[tap.offset + column * steps[kData]] * tap.weight;
        out[column * steps[kResult]] = sum;
      }
      in += rows.step(kData);
      table += rows.step(kTable);
      out += rows.step(kResult);
    }
  }

  void compute(const plan::Arguments& arguments) const override {
    fill_table(arguments);
    grid_.for_blocks(machine_, 0.5, [&](const Block& block) { blend(arguments, block); });
  }

  int axis_;
  std::vector<View> inputs_;
  int64_t taps_;
  Grid grid_;
  Workspace::Array<simd::Tap> table_;
};

}  // namespace

Recipes blend_recipes(const Problem& /*typical*/) { return {{"blend", launch<BlendJob>}}; }

}  // namespace conrod::cpu
