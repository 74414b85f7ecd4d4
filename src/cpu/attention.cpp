// Attention, a block of queries at a time, so that the scores never leave the cache.
#include <algorithm>

#include "cpu/factor.h"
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
  AttentionJob(const Problem& problem, bool halves)
      : Job(problem),
        scale_(problem.group.anchored<ir::op::Attention>()->scale),
        has_bias_(problem.group.anchor_inputs > kBias),
        strides_(strides_of(problem)),
        last_(problem.output.rank() - 1),
        heads_(problem.output.shape, strides_, axis_range(0, last_ - 1)),
        keys_(machine_, halves, axis_of(problem, kKeys, last_), axis_of(problem, kKeys, last_ - 1)),
        values_(machine_, halves, axis_of(problem, kValues, last_ - 1),
                axis_of(problem, kValues, last_)),
        queries_(problem.output.shape[last_ - 1]),
        in_place_(queries_ == 1 && strides_[kKeys][last_] == 1 && strides_[kValues][last_] == 1),
        unit_(halves ? simd::kTileSide : 1),
        pitch_(round_up(keys_.packing().columns(), simd::kMaxLanes)),
        blocks_(balanced_cut(ceil_div(queries_, unit_), kMostQueries / unit_, heads_.count(),
                             2.0 / static_cast<double>(unit_), machine_.threads())),
        packed_keys_(
            workspace_.add<float>(in_place_ ? 0 : keys_.packing().size(), machine_.threads())),
        packed_values_(
            workspace_.add<float>(in_place_ ? 0 : values_.packing().size(), machine_.threads())),
        taps_(workspace_.add<simd::Tap>(in_place_ ? pitch_ : 0, machine_.threads())),
        scores_(
            workspace_.add<float>((blocks_.largest() * unit_ + 1) * pitch_, machine_.threads())),
        spare_(workspace_.add<float>(std::max(keys_.spare_floats(), values_.spare_floats()),
                                     machine_.threads())) {}

 private:
  static constexpr int64_t kMostQueries = 48;
  static_assert(kMostQueries <= Factor::kMostRows);

  simd::Span axis_of(const Problem& problem, Operand operand, int axis) const {
    const View& view = problem.inputs[operand];
    return {view.shape[axis - (last_ + 1 - view.rank())], strides_[operand][axis]};
  }

  const float* head_of(const plan::Arguments& arguments, Operand operand, int64_t head) const {
    return input_of(arguments, operand) + heads_.offset(head, operand);
  }

  void pack(const plan::Arguments& arguments, int64_t head, int worker) const {
    float* spare = spare_.in(arguments, worker);
    keys_.pack(head_of(arguments, kKeys, head), packed_keys_.in(arguments, worker), spare);
    values_.pack(head_of(arguments, kValues, head), packed_values_.in(arguments, worker), spare);
  }

  /// The bias of one query as adjacent floats, which are put in `spare` if need be.
  const float* bias_of(const plan::Arguments& arguments, int64_t head, int64_t query,
                       float* spare) const {
    if (!has_bias_) return nullptr;
    const float* bias = head_of(arguments, kBias, head) + query * strides_[kBias][last_ - 1];
    const int64_t step = strides_[kBias][last_];
    if (step == 1) return bias;
    copy_matrix(sizeof(float), {bias, 0, step}, {spare, 0, 1}, 1, keys_.packing().columns());
    return spare;
  }

  void score_in_place(const float* query, const float* keys, float* scores) const {
    const int64_t count = keys_.packing().columns();
    const Packing column(machine_.dots, keys_.packing().depth(), 1);
    std::array<const float*, Factor::kMostRows> starts;
    for (int64_t first = 0; first < count; first += Factor::kMostRows) {
      const int64_t rows = std::min(Factor::kMostRows, count - first);
      for (int64_t i = 0; i < rows; ++i)
        starts[i] = keys + (first + i) * strides_[kKeys][last_ - 1];
      column.multiply({starts.data(), rows, column.depth()}, 0, query, {scores + first, 1});
    }
  }

  void weigh_in_place(const float* weights, const float* values, simd::Tap* taps,
                      float* out) const {
    const int64_t count = keys_.packing().columns();
    for (int64_t i = 0; i < count; ++i) taps[i] = {i * strides_[kValues][last_ - 1], weights[i]};
    machine_.window.blend(
        {values, {}, {taps, taps + count}, 0, values_.packing().columns(), out, 0});
  }

  void attend(const plan::Arguments& arguments, int64_t head, int64_t block, int worker) const {
    const int64_t first = blocks_.first(block) * unit_;
    const int64_t rows = std::min(blocks_.size(block) * unit_, queries_ - first);
    float* spare = spare_.in(arguments, worker);
    float* scores = scores_.in(arguments, worker);
    const int64_t query_pitch = strides_[kQueries][last_ - 1];
    const float* queries = head_of(arguments, kQueries, head) + first * query_pitch;
    if (in_place_) {
      score_in_place(queries, head_of(arguments, kKeys, head), scores);
    } else {
      keys_.multiply(queries, {rows, query_pitch}, packed_keys_.in(arguments, worker),
                     {scores, pitch_}, spare);
    }
    for (int64_t row = 0; row < rows; ++row) {
      float* line = scores + row * pitch_;
      machine_.line.softmax(line, scale_,
                            bias_of(arguments, head, first + row, scores + rows * pitch_), false,
                            line, keys_.packing().columns());
    }
    const simd::Sink sink = {output_of(arguments) + heads_.offset(head, kOutput),
                             strides_[kOutput][last_ - 1]};
    if (in_place_) {
      return weigh_in_place(scores, head_of(arguments, kValues, head), taps_.in(arguments, worker),
                            sink.out);
    }
    values_.multiply(scores, {rows, pitch_}, packed_values_.in(arguments, worker),
                     sink.at(first, 0), spare);
  }

  void compute(const plan::Arguments& arguments) const override {
    const int64_t queries = heads_.count() * queries_;
    const double cycles = 2 * (keys_.packing().cycles(queries) + values_.packing().cycles(queries));
    machine_.share(heads_.count() * blocks_.count, cycles, [&](ThreadPool::Claims& claims) {
      int64_t packed = -1;
      while (const auto task = claims.next()) {
        const int64_t head = *task / blocks_.count;
        if (head != packed && !in_place_) pack(arguments, head, claims.worker());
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
  Factor keys_;
  Factor values_;
  int64_t queries_;
  /// Whether keys and values are read where they lie: one query would not repay their packing.
  bool in_place_;
  /// Blocks are cut in units of this many queries.
  int64_t unit_;
  int64_t pitch_;
  Cut blocks_;
  Workspace::Array<float> packed_keys_;
  Workspace::Array<float> packed_values_;
  Workspace::Array<simd::Tap> taps_;
  Workspace::Array<float> scores_;
  Workspace::Array<float> spare_;
};

template <bool Halves>
LaunchPtr bind(const Problem& problem) {
  const View& queries = problem.inputs[kQueries];
  if (!queries.is_unit(queries.rank() - 1)) return nullptr;
  // A query or two would leave the tiles empty, and not repay the rounding of all keys and values.
  constexpr int64_t kFewQueries = 4;
  return std::make_unique<AttentionJob>(problem,
                                        Halves && queries.shape[queries.rank() - 2] > kFewQueries);
}

}  // namespace

Recipes attention_recipes(const Problem& typical) {
  const Machine& machine = typical.machine;
  if (machine.halves != nullptr && machine.tiles != nullptr)
    return {{"attention bf16", bind<true>}};
  return {{"attention", bind<false>}};
}

}  // namespace conrod::cpu
