// TopK. Each element becomes an unsigned key, so that sorting needs no rules for NaN or for zeros.
#include <bit>
#include <cstring>
#include <numeric>

#include "cpu/flat.h"
#include "cpu/recipe.h"
#include "reference/elements.h"

namespace conrod::cpu {
namespace {

/// The lowest comes first, so of equal elements the earliest does.
struct Ranked {
  uint64_t key;
  int64_t position;

  bool operator<(const Ranked& other) const {
    return key != other.key ? key < other.key : position < other.position;
  }
};

/// Rises with `x`. Both zeros have one key, and every NaN has the highest.
template <class T>
uint64_t rising_key(T x) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_integral_v<T>) return std::is_signed_v<T> ? Bits(x) ^ kSign : Bits(x);
  if (reference::is_nan(x)) return ~Bits{0};
  const auto bits = std::bit_cast<Bits>(x == 0 ? T{0} : x);
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

/// A stable sort, a byte of the keys at a time. Gives the array in which the result lies.
const Ranked* radix_sorted(Ranked* from, Ranked* to, int64_t count) {
  uint64_t varying = 0;
  for (int64_t i = 0; i < count; ++i) varying |= from[i].key ^ from[0].key;
  for (unsigned shift = 0; shift < 64; shift += 8) {
    const auto digit = [=](uint64_t key) { return (key >> shift) & 0xFFU; };
    if (digit(varying) == 0) continue;
    std::array<int64_t, 256> places{};
    for (int64_t i = 0; i < count; ++i) ++places[digit(from[i].key)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), int64_t{0});
    for (int64_t i = 0; i < count; ++i) to[places[digit(from[i].key)]++] = from[i];
    std::swap(from, to);
  }
  return from;
}

class TopKJob : public Job {
 public:
  explicit TopKJob(const Problem& problem)
      : TopKJob(problem, *problem.group.anchored<ir::op::TopK>(), strides_of(problem)) {}

 private:
  enum Operand : uint8_t { kInput, kValues, kPositions };

  TopKJob(const Problem& problem, const ir::op::TopK& top, const std::vector<Shape>& strides)
      : Job(problem),
        dtype_(problem.inputs[0].dtype),
        flip_(top.largest ? UINT64_MAX : 0),
        k_(problem.output.shape[top.axis]),
        line_(problem.inputs[0].shape, strides, {top.axis}),
        lines_(problem.output.shape, strides, other_axes(problem.output.rank(), top.axis)),
        per_task_(ceil_div(4096, line_.count())),
        tasks_(ceil_div(lines_.count(), per_task_)),
        ranks_(workspace_.add<Ranked>(
            checked_mul(line_.count(), needs_heap() ? 1 : 2),
            static_cast<int>(std::min<int64_t>(tasks_, machine_.threads())))) {}

  static std::vector<Shape> strides_of(const Problem& problem) {
    return {problem.inputs[0].strides, problem.output.strides,
            ir::evaluate(problem.group.outputs.back().strides, problem.binding)};
  }

  static std::vector<int> other_axes(int rank, int axis) {
    std::vector<int> axes = axis_range(0, rank);
    std::erase(axes, axis);
    return axes;
  }

  /// Whether a heap of the best is cheaper than sorting the whole line.
  bool needs_heap() const { return line_.count() < 48 || k_ * 32 < line_.count(); }

  void compute(const plan::Arguments& arguments) const override {
    const double cycles = 20 * static_cast<double>(lines_.count() * line_.count());
    machine_.for_each(tasks_, cycles, [&](int64_t task, int worker) {
      Ranked* room = ranks_.in(arguments, tasks_ < machine_.threads() ? int(task) : worker);
      const int64_t end = std::min(lines_.count(), (task + 1) * per_task_);
      for (int64_t line = task * per_task_; line < end; ++line) select(arguments, line, room);
    });
  }

  void select(const plan::Arguments& arguments, int64_t line, Ranked* room) const {
    const int64_t size = size_of(dtype_);
    const char* in = static_cast<char*>(arguments.inputs[0]) + lines_.offset(line, kInput) * size;
    reference::with_wide_type(dtype_, [&]<class T>(T) { make_keys<T>(in, room); });
    const Ranked* best = room;
    if (needs_heap()) {
      std::partial_sort(room, room + k_, room + line_.count());
    } else {
      best = radix_sorted(room, room + line_.count(), line_.count());
    }

    char* values = static_cast<char*>(arguments.outputs[0]) + lines_.offset(line, kValues) * size;
    with_size(size, [&](auto bytes) {
      for (int64_t i = 0; i < k_; ++i) {
        std::memcpy(values + i * line_.step(kValues) * bytes,
                    in + best[i].position * line_.step(kInput) * bytes, bytes);
      }
    });
    if (arguments.outputs.size() < 2) return;
    auto* positions = static_cast<int64_t*>(arguments.outputs[1]) + lines_.offset(line, kPositions);
    for (int64_t i = 0; i < k_; ++i) positions[i * line_.step(kPositions)] = best[i].position;
  }

  template <class T>
  void make_keys(const void* in, Ranked* ranks) const {
    std::array<T, reference::kChunk> stored;
    std::array<T, reference::kChunk> wide;
    for (int64_t first = 0; first < line_.count(); first += reference::kChunk) {
      const int64_t count = std::min(reference::kChunk, line_.count() - first);
      Flat{line_, kInput, size_of(dtype_)}.read(in, first, count, stored.data());
      reference::widen(dtype_, stored.data(), wide.data(), count);
      for (int64_t i = 0; i < count; ++i)
        ranks[first + i] = {rising_key(wide[i]) ^ flip_, first + i};
    }
  }

  DType dtype_;
  /// Turns the keys' order round, if the largest come first.
  uint64_t flip_;
  int64_t k_;
  Loops line_;
  Loops lines_;
  int64_t per_task_;
  int64_t tasks_;
  Workspace::Array<Ranked> ranks_;
};

LaunchPtr bind_top_k(const Problem& problem) {
  const int axis = problem.group.anchored<ir::op::TopK>()->axis;
  // The reference words the error.
  if (problem.output.shape[axis] > problem.inputs[0].shape[axis]) return nullptr;
  return launch<TopKJob>(problem);
}

}  // namespace

Recipes top_k_recipes(const Problem& typical) {
  const std::vector<plan::Operand>& outputs = typical.group.outputs;
  const DType dtype = typical.inputs[0].dtype;
  if ((!is_integer(dtype) && !is_float(dtype)) || !keeps_type(typical.group)) return {};
  if (outputs.size() > 1 && (outputs[0].dtype != dtype || outputs[1].dtype != DType::Int64)) {
    return {};
  }
  return {{"top", bind_top_k}};
}

}  // namespace conrod::cpu
