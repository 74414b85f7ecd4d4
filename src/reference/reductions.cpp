// Operations along axes. Each moves its axes to the end and then works on one line at a time.
#include <numeric>

#include "base/error.h"
#include "base/thread_pool.h"
#include "reference/elements.h"
#include "reference/evaluate.h"
#include "reference/operations.h"
#include "reference/reduction.h"
#include "reference/rows.h"

namespace conrod::reference {
namespace {

using Kind = ir::op::Reduce::Kind;

/// A tensor seen as lines that run along some of its axes.
class Lines {
 public:
  Lines(const Tensor& x, const ir::Axes& axes, DType wide) : kept_(x.rank() - std::ssize(axes)) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (std::ranges::count(axes, axis) == 0) order_.push_back(axis);
    }
    order_.insert(order_.end(), axes.begin(), axes.end());
    moved_ = convert(transpose(x, order_), wide);
  }

  /// Gives a tensor with `function(line, result)` in the place of each line. The axes keep their
  /// sizes, or all take `size`.
  template <class T, class Result>
  Tensor transform(FunctionRef<void(std::span<const T>, Result*)> function,
                   int64_t size = -1) const {
    Shape shape = moved_.shape();
    if (size >= 0) std::fill(shape.begin() + kept_, shape.end(), size);
    const Tensor result(dtype_of<Result>(), shape);
    const int64_t length = count_between(moved_.shape(), kept_, moved_.rank());
    const int64_t result_length = count_between(shape, kept_, moved_.rank());
    ThreadPool::shared().for_ranges(
        count_between(shape, 0, kept_), grain_for(length), [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            function(moved_.values<const T>().subspan(i * length, length),
                     result.data<Result>() + i * result_length);
          }
        });
    return transpose(result, inverse(order_));
  }

 private:
  int64_t kept_;
  ir::Axes order_;
  Tensor moved_;
};

/// The order of sorting, in which NaN lies above every number.
template <class T>
bool is_below(T a, T b) {
  return a < b || (is_nan(b) && !is_nan(a));
}

template <class T>
int64_t find_extreme(const ir::op::ArgReduce& op, std::span<const T> line) {
  const auto beats = [&](T a, T b) {
    return (op.largest ? a > b : a < b) || (is_nan(a) && !is_nan(b));
  };
  int64_t best = 0;
  for (int64_t i = 1; i < std::ssize(line); ++i) {
    if (op.last ? !beats(line[best], line[i]) : beats(line[i], line[best])) best = i;
  }
  return best;
}

/// Writes the first `k` of the positions below `length`, as `precedes` orders them.
void select_first(int64_t length, int64_t k, FunctionRef<bool(int64_t, int64_t)> precedes,
                  int64_t* result) {
  Shape positions(length);
  std::iota(positions.begin(), positions.end(), 0);
  std::partial_sort(positions.begin(), positions.begin() + k, positions.end(), precedes);
  std::copy_n(positions.begin(), k, result);
}

template <class T>
void softmax_line(bool log, std::span<const T> line, T* result) {
  const T most = std::accumulate(line.begin(), line.end(), T(-INFINITY), larger<T>);
  // The largest term is 1. Leaving it out keeps the digits of a logarithm that is nearly 0.
  const auto top = std::ranges::find(line, most) - line.begin();
  double others = std::isfinite(most) ? 0 : NAN;
  for (int64_t i = 0; i < std::ssize(line); ++i) {
    result[i] = std::exp(line[i] - most);
    if (i != top) others += result[i];
  }
  const double sum = 1 + others;
  const double log_sum = std::log1p(others);
  for (size_t i = 0; i < line.size(); ++i) {
    result[i] = log ? line[i] - most - log_sum : result[i] / sum;
  }
}

template <class T>
void norm_line(const ir::op::Norm& op, std::span<const T> line, T* result) {
  const auto count = static_cast<double>(line.size());
  const double mean = op.centre ? std::accumulate(line.begin(), line.end(), 0.0) / count : 0;
  double squares = 0;
  for (const T x : line) squares += (x - mean) * (x - mean);
  const double scale = 1 / std::sqrt(squares / count + op.epsilon);
  for (const T x : line) *result++ = (x - mean) * scale;
}

}  // namespace

Tensor reduce(const ir::op::Reduce& op, const Tensor& x) {
  const Lines lines(x, op.axes, wide_type(x.dtype()));
  const Tensor start = extreme(x.dtype(), op.kind == Kind::Max);
  return with_wide_type(x.dtype(), [&]<class T>(T) {
    const auto function = [&](std::span<const T> line, T* result) {
      Reduction<T> reduction(op.kind, *start.data<T>());
      reduction.add(line);
      *result = reduction.result();
    };
    return convert(lines.transform<T, T>(function, 1), x.dtype());
  });
}

Tensor arg_reduce(const ir::op::ArgReduce& op, const Tensor& x) {
  const Lines lines(x, {op.axis}, wide_type(x.dtype()));
  return with_wide_type(x.dtype(), [&]<class T>(T) {
    return lines.transform<T, int64_t>(
        [&](std::span<const T> line, int64_t* result) { *result = find_extreme(op, line); }, 1);
  });
}

Tensor accumulate(const ir::op::Accumulate& op, const Tensor& x) {
  const Lines lines(x, {op.axis}, wide_type(x.dtype()));
  return with_wide_type(x.dtype(), [&]<class T>(T) {
    const auto function = [&](std::span<const T> line, T* result) {
      Total<T> total = op.product ? 1 : 0;
      for (size_t step = 0; step < line.size(); ++step) {
        const size_t i = op.reverse ? line.size() - 1 - step : step;
        const Total<T> next = op.product ? total * line[i] : total + line[i];
        result[i] = op.exclusive ? total : next;
        total = next;
      }
    };
    return convert(lines.transform<T, T>(function), x.dtype());
  });
}

std::pair<Tensor, Tensor> top_k(const ir::op::TopK& op, const Tensor& x, int64_t k) {
  const int64_t length = x.shape()[op.axis];
  CONROD_CHECK(k >= 0 && k <= length, "K is {}, but the axis has {} elements", k, length);
  const Lines lines(x, {op.axis}, wide_type(x.dtype()));
  const Tensor positions = with_wide_type(x.dtype(), [&]<class T>(T) {
    const auto function = [&](std::span<const T> line, int64_t* result) {
      const auto precedes = [&](int64_t i, int64_t j) {
        if (is_below(line[j], line[i])) return op.largest;
        return is_below(line[i], line[j]) ? !op.largest : i < j;
      };
      select_first(length, k, precedes, result);
    };
    return lines.transform<T, int64_t>(function, k);
  });
  return {gather_elements(x, positions, op.axis), positions};
}

Tensor softmax(const ir::op::Softmax& op, const Tensor& x) {
  return with_float_type(x.dtype(), [&]<class T>(T) {
    const auto function = [&](std::span<const T> line, T* to) { softmax_line(op.log, line, to); };
    return convert(Lines(x, {op.axis}, dtype_of<T>()).transform<T, T>(function), x.dtype());
  });
}

Tensor norm(const ir::op::Norm& op, const Tensor& x) {
  return with_float_type(x.dtype(), [&]<class T>(T) {
    const auto function = [&](std::span<const T> line, T* to) { norm_line(op, line, to); };
    return convert(Lines(x, op.axes, dtype_of<T>()).transform<T, T>(function), x.dtype());
  });
}

}  // namespace conrod::reference
