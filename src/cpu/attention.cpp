// Attention, a block of queries at a time, so that the scores never leave the cache.
#include <algorithm>

#include "cpu/packing.h"
#include "cpu/recipe.h"

namespace conrod::cpu {
namespace {

enum Operand : uint8_t { kQueries, kKeys, kValues, kBias, kOutput };

/// The strides of each `Operand`, with zeros for an absent bias.
std::vector<Shape> strides_of(const Problem& problem) {
  const int rank = problem.output.rank();
  std::vector<Shape> strides(kOutput, Shape(rank, 0));
  for (int i = 0; i < problem.group.anchor_inputs; ++i) {
    strides[i] = problem.inputs[i].broadcast_strides(rank);
  }
  strides.push_back(problem.output.strides);
  return strides;
}

class AttentionJob : public Job {
 public:
  explicit AttentionJob(const Problem& problem)
      : Job(problem),
        scale_(problem.group.anchored<ir::op::Attention>()->scale),
        has_bias_(problem.group.anchor_inputs > kBias),
        strides_(strides_of(problem)),
        last_(problem.output.rank() - 1),
        heads_(problem.output.shape, strides_, axis_range(0, last_ - 1)),
        key_rows_(problem.inputs[kKeys].shape, {strides_[kKeys]}, {last_}),
        value_rows_(problem.inputs[kValues].shape, {strides_[kValues]}, {last_ - 1}),
        keys_(machine_, key_rows_.count(), value_rows_.count()),
        values_(machine_, value_rows_.count(), problem.output.shape[last_]),
        pitch_(round_up(keys_.columns(), simd::kMaxLanes)),
        blocks_(balanced_cut(problem.output.shape[last_ - 1], kMostQueries, heads_.count(), 2,
                             machine_.threads())),
        packed_(workspace_.add<float>(keys_.size() + values_.size(), machine_.threads())),
        scores_(workspace_.add<float>((blocks_.largest() + 1) * pitch_, machine_.threads())) {}

 private:
  static constexpr int64_t kMostQueries = 48;

  const float* head_of(const plan::Arguments& arguments, Operand operand, int64_t head) const {
    return input_of(arguments, operand) + heads_.offset(head, operand);
  }

  void pack(const plan::Arguments& arguments, int64_t head, float* packed) const {
    for (int64_t strip = 0; strip < keys_.strips(); ++strip) {
      keys_.pack(head_of(arguments, kKeys, head), key_rows_, strides_[kKeys][last_ - 1], strip,
                 packed + keys_.offset(strip));
    }
    for (int64_t strip = 0; strip < values_.strips(); ++strip) {
      values_.pack(head_of(arguments, kValues, head), value_rows_, strides_[kValues][last_], strip,
                   packed + keys_.size() + values_.offset(strip));
    }
  }

  static void multiply(const Packing& packing, const float* packed, Strided<const float> in,
                       int64_t rows, const simd::Sink& sink) {
    std::array<const float*, kMostQueries> starts;
    for (int64_t row = 0; row < rows; ++row) starts[row] = in.data + row * in.row_step;
    for (int64_t strip = 0; strip < packing.strips(); ++strip) {
      packing.multiply({starts.data(), rows, packing.depth()}, strip,
                       packed + packing.offset(strip), sink.at(0, packing.first_column(strip)));
    }
  }

  /// The bias of one query as adjacent floats, which are put in `spare` if need be.
  const float* bias_of(const plan::Arguments& arguments, int64_t head, int64_t query,
                       float* spare) const {
    if (!has_bias_) return nullptr;
    const float* bias = head_of(arguments, kBias, head) + query * strides_[kBias][last_ - 1];
    const int64_t step = strides_[kBias][last_];
    if (step == 1) return bias;
    copy_matrix(sizeof(float), {bias, 0, step}, {spare, 0, 1}, 1, keys_.columns());
    return spare;
  }

  void attend(const plan::Arguments& arguments, int64_t head, int64_t block, int worker) const {
    const int64_t first = blocks_.first(block);
    const int64_t rows = blocks_.size(block);
    const float* packed = packed_.in(arguments, worker);
    float* scores = scores_.in(arguments, worker);
    const int64_t query_pitch = strides_[kQueries][last_ - 1];
    multiply(keys_, packed,
             {head_of(arguments, kQueries, head) + first * query_pitch, query_pitch, 1}, rows,
             {scores, pitch_});
    for (int64_t row = 0; row < rows; ++row) {
      float* line = scores + row * pitch_;
      machine_.line.softmax(line, scale_,
                            bias_of(arguments, head, first + row, scores + rows * pitch_), false,
                            line, keys_.columns());
    }
    const simd::Sink sink = {output_of(arguments) + heads_.offset(head, kOutput),
                             strides_[kOutput][last_ - 1]};
    multiply(values_, packed + keys_.size(), {scores, pitch_, 1}, rows, sink.at(first, 0));
  }

  void compute(const plan::Arguments& arguments) const override {
    const int64_t queries = heads_.count() * blocks_.length;
    const double cycles = 2 * (keys_.cycles(queries) + values_.cycles(queries));
    machine_.share(heads_.count() * blocks_.count, cycles, [&](ThreadPool::Claims& claims) {
      int64_t packed = -1;
      while (const auto task = claims.next()) {
        const int64_t head = *task / blocks_.count;
        if (head != packed) pack(arguments, head, packed_.in(arguments, claims.worker()));
        packed = head;
        attend(arguments, head, *task % blocks_.count, claims.worker());
      }
    });
  }

  float scale_;
  bool has_bias_;
  std::vector<Shape> strides_;
  int last_;
  Loops heads_;
  Loops key_rows_;
  Loops value_rows_;
  Packing keys_;
  Packing values_;
  int64_t pitch_;
  Cut blocks_;
  Workspace::Array<float> packed_;
  Workspace::Array<float> scores_;
};

LaunchPtr bind(const Problem& problem) {
  const View& queries = problem.inputs[kQueries];
  return queries.is_unit(queries.rank() - 1) ? launch<AttentionJob>(problem) : nullptr;
}

}  // namespace

Recipes attention_recipes(const Problem& /*typical*/) { return {{"attention", bind}}; }

}  // namespace conrod::cpu
