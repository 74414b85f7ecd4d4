// Operations that put elements in order.
#include <algorithm>

#include "cuda/chain.h"
#include "cuda/rows.h"
#include "cuda/tactics.h"

namespace conrod::cuda {
namespace {

/// The threads that sort `count` elements, of which they take up to `each`.
int block_for(const Request& request, const ir::Dim& count, int64_t each) {
  // A size that varies may be far above its likely value.
  const int64_t fewest = count.is_constant() ? 32 : 256;
  return static_cast<int>(
      std::max(fewest, power_of_two_within(request.likely(count) / each, 1024)));
}

/// Adds the stages of top_k.cuh to a chain.
class TopKStages {
 public:
  TopKStages(const Request& request, Chain& chain)
      : request_(request),
        chain_(chain),
        top_(*request.group.anchored<ir::op::TopK>()),
        x_(request.group.inputs[0]),
        indexing_(rows_along(x_, {top_.axis})),
        rows_(extent(x_.shape, indexing_[0])),
        columns_(x_.shape[top_.axis]) {}

  /// Comparing every pair beats a block's sorting network while the card is mostly idle.
  bool is_small() const {
    return columns_.bounds().high <= 512 && ir::proves_at_most(rows_ * columns_, 2048);
  }

  void count() {
    Source source = start("top_k_count.cu", /*last=*/true);
    source.constant("MOST_COLUMNS", columns_.bounds().high);
    add(source, row_grid(source, rows_ * columns_, 32));
  }

  /// Each is true if it was the last.
  bool sort() {
    span_ = block_for(request_, columns_, 1);
    const bool last = ir::proves_at_most(columns_, span_);
    Source source = start("top_k_sort.cu", last);
    source.constant("LANES", span_);
    add(source, {rows_ * runs(), static_cast<int>(span_)});
    return last;
  }

  bool merge() {
    constexpr int64_t kAtOnce = 16;
    const Wires earlier = written_;
    const ir::Dim earlier_runs = runs();
    const ir::Dim earlier_length = length();
    const int64_t earlier_span = span_;
    // The last takes all that are left, however many they turn out to be.
    constexpr int64_t kLong = 1 << 16;
    const int64_t expected =
        std::min(columns_.bounds().high, std::max(request_.likely(columns_), kLong));
    const bool last = expected <= 2 * kAtOnce * span_;
    span_ *= kAtOnce;
    Source source = start("top_k_merge.cu", last, earlier);
    source.input("Keys", 1, earlier[0].operand, by_run(), 1);
    source.input("Sources", 2, earlier[1].operand, by_run(), 1);
    source.size("RUNS", earlier_runs).size("LENGTH", earlier_length).size("SPAN", earlier_span);
    source.size("MERGED", last ? earlier_runs : kAtOnce);
    const auto lanes = static_cast<int>(power_of_two_within(earlier_runs.bounds().high, kAtOnce));
    add(source, row_grid(source, rows_ * earlier_runs * earlier_length, lanes));
    return last;
  }

 private:
  static Indexing by_run() { return {{0}, {1}, {2}}; }
  ir::Dim runs() const { return ir::divide_up(columns_, span_); }
  ir::Dim length() const { return ir::min(top_.k, span_); }

  Source start(const char* file, bool last, const Wires& earlier = {}) {
    const auto scratch = [&](DType dtype) {
      return chain_.scratch(dtype, {rows_, runs(), length()}, plan::row_major(3));
    };
    const plan::Operand& positions = request_.group.outputs[1];
    written_ = last ? Wires{chain_.output, {positions, Wire::From::Output, 1}}
                    : Wires{scratch(size_of(x_.dtype) == 8 ? DType::UInt64 : DType::UInt32),
                            scratch(DType::Int64)};
    read_ = {chain_.inputs[0]};
    read_.insert(read_.end(), earlier.begin(), earlier.end());
    plan::Group group = request_.group;
    group.inputs.resize(read_.size());
    group.outputs = {written_[0].operand, written_[1].operand};

    const Indexing results = last ? Indexing{indexing_[0], {}, indexing_[1]} : by_run();
    Source source(file, group, results, 1);
    define_rows(source, x_, indexing_, 1);
    source.output("NextKeys", 0, group.outputs[0], results, 1);
    source.output("Positions", 1, group.outputs[1], results, 1);
    source.size("K", top_.k).flag("LARGEST", top_.largest).flag("LAST", last);
    return source;
  }

  void add(const Source& source, const Grid& grid) {
    chain_.add(generate(request_.toolbox, source, grid), read_, written_);
  }

  const Request& request_;
  Chain& chain_;
  const ir::op::TopK& top_;
  const plan::Operand& x_;
  Indexing indexing_;
  ir::Dim rows_;
  ir::Dim columns_;
  /// The elements that each run of the latest stage stands for.
  int64_t span_ = 0;
  Wires read_;
  Wires written_;
};

}  // namespace

Tactics top_k_tactics(const Request& request) {
  const auto make = [request] {
    Chain chain(request.toolbox, request.group);
    TopKStages stages(request, chain);
    if (stages.is_small()) {
      stages.count();
    } else {
      for (bool done = stages.sort(); !done;) done = stages.merge();
    }
    return std::move(chain).seal();
  };
  return {{"top_k", make}};
}

Tactics suppress_tactics(const Request& request) {
  const auto make = [request] {
    plan::Group group = request.group;
    const auto& suppress = *group.anchored<ir::op::Suppress>();
    const ir::Dims shape = group.inputs[1].shape;
    Chain chain(request.toolbox, group);
    const Wire keys = chain.scratch(DType::UInt32, shape, plan::row_major(3));
    const Wire kept =
        chain.scratch(DType::Float32, {shape[0], shape[1], suppress.limit, 4}, plan::row_major(4));
    group.outputs.insert(group.outputs.end(), {keys.operand, kept.operand});
    const Indexing indexing = {{0}, {1}, {2}};
    Source source("suppress.cu", group, indexing, 1);
    source.input("Boxes", 0, group.inputs[0], indexing, 4);
    source.input("Scores", 1, group.inputs[1], indexing, 1);
    source.input("MostOverlap", 2, group.inputs[2], {{}}, 1);
    source.input("LeastScore", 3, group.inputs[3], {{}}, 1);
    source.output("Keys", 1, keys.operand, indexing, 1);
    source.output("Kept", 2, kept.operand, {{0}, {1}, {2}, {3}}, 4);
    source.size("CLASSES", shape[1]).size("BOXES", shape[2]).size("LIMIT", suppress.limit);
    source.flag("CENTRED", suppress.centre_boxes);
    const Grid grid =
        row_grid(source, shape[0] * shape[1], std::max(64, block_for(request, shape[2], 4)));
    chain.add(generate(request.toolbox, source, grid), chain.inputs, {chain.output, keys, kept});
    return std::move(chain).seal();
  };
  return {{"suppress", make}};
}

}  // namespace conrod::cuda
