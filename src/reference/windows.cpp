// Convolution and pooling.
#include <numeric>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "reference/elements.h"
#include "reference/evaluate.h"
#include "reference/operations.h"
#include "reference/product.h"
#include "reference/rows.h"

namespace conrod::reference {
namespace {

// The offsets of taps that miss the input.
constexpr int64_t kPadding = -1;
constexpr int64_t kOverhang = -2;

/// A window over an input of known size.
class Sliding {
 public:
  /// With no `overhang`, it is a transposed convolution's.
  Sliding(const ir::Window& window, const Tensor& x, const Shape* overhang,
          const ir::Binding& binding)
      : window_(window),
        transposed_(overhang == nullptr),
        before_(ir::evaluate(window.pad_before, binding)),
        after_(ir::evaluate(window.pad_after, binding)),
        in_(x.shape().begin() + 2, x.shape().end()) {
    for (int i = 0; i < window.rank(); ++i) {
      const int64_t beyond = window.span(i) - before_[i] - after_[i];
      out_.push_back(transposed_
                         ? (in_[i] - 1) * window.stride[i] + beyond
                         : floor_div(in_[i] + (*overhang)[i] - beyond, window.stride[i]) + 1);
    }
  }

  int64_t taps() const { return element_count(window_.size); }
  int64_t pixels_in() const { return element_count(in_); }
  int64_t pixels_out() const { return element_count(out_); }

  Shape result_shape(int64_t batch, int64_t channels) const {
    Shape shape = {batch, channels};
    shape.insert(shape.end(), out_.begin(), out_.end());
    return shape;
  }

  /// For each tap a row of kPanelWidth: the input pixels of `width` results from `first` on.
  Shape offsets(int64_t first, int64_t width) const {
    check_memory(taps(), kPanelWidth * sizeof(int64_t));
    Shape table(taps() * kPanelWidth, kOverhang);
    for (int64_t j = 0; j < width; ++j) fill_column(first + j, table.data() + j);
    return table;
  }

 private:
  int64_t coordinate(int axis, int64_t position, int64_t tap) const {
    const int64_t stride = window_.stride[axis];
    const int64_t shift = tap * window_.dilation[axis] - before_[axis];
    if (transposed_ && (position - shift) % stride != 0) return kPadding;
    const int64_t at = transposed_ ? (position - shift) / stride : position * stride + shift;
    if (at >= 0 && at < in_[axis]) return at;
    return at < in_[axis] + after_[axis] ? kPadding : kOverhang;
  }

  /// Starts with the taps of the last axis, and repeats them for each tap of the one before.
  void fill_column(int64_t pixel, int64_t* column) const {
    column[0] = 0;
    int64_t known = 1;
    int64_t stride = 1;
    for (int axis = window_.rank() - 1; axis >= 0; --axis) {
      for (int64_t tap = window_.size[axis] - 1; tap >= 0; --tap) {
        const int64_t at = coordinate(axis, pixel % out_[axis], tap);
        for (int64_t i = 0; i < known; ++i) {
          const int64_t inner = column[i * kPanelWidth];
          const int64_t miss = std::min(at, inner);
          column[(tap * known + i) * kPanelWidth] = miss < 0 ? miss : at * stride + inner;
        }
      }
      known *= window_.size[axis];
      stride *= in_[axis];
      pixel /= out_[axis];
    }
  }

  const ir::Window& window_;
  bool transposed_;
  Shape before_;
  Shape after_;
  Shape in_;
  Shape out_;
};

/// `weights` hold [filters, channels / groups, taps].
Tensor filter(const Tensor& x, const Tensor& weights, int64_t filters, int64_t groups,
              const Sliding& sliding) {
  const int64_t channels = x.shape()[1] / groups;
  const Products p = {x.shape()[0] * groups, filters / groups, channels * sliding.taps(),
                      sliding.pixels_out()};
  const int64_t pixels = sliding.pixels_in();
  return multiply(p, weights, x, sliding.result_shape(x.shape()[0], filters),
                  [&](int64_t product, int64_t column, int64_t width) {
                    return Panel{product % groups * p.rows * p.depth, product * channels * pixels,
                                 pixels, sliding.offsets(column, width)};
                  });
}

/// Pools the window whose offsets start at `column`.
template <class T>
T pool_window(ir::op::Pool::Kind kind, const T* plane, const int64_t* column, int64_t taps,
              T lowest) {
  using Kind = ir::op::Pool::Kind;
  T most = lowest;
  double sum = 0;
  int64_t counted = 0;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t offset = column[tap * kPanelWidth];
    if (offset >= (kind == Kind::MeanWithPads ? kPadding : 0)) ++counted;
    if (offset < 0) continue;
    most = larger(most, plane[offset]);
    sum += plane[offset];
  }
  return kind == Kind::Max ? most : static_cast<T>(sum / std::max<int64_t>(counted, 1));
}

}  // namespace

Tensor conv(const ir::op::Conv& op, const Tensors& inputs, const ir::Binding& binding) {
  const Shape no_overhang(op.window.rank(), 0);
  return filter(inputs[0], inputs[1], inputs[1].shape()[0], op.groups,
                Sliding(op.window, inputs[0], &no_overhang, binding));
}

Tensor conv_transpose(const ir::op::ConvTranspose& op, const Tensors& inputs,
                      const ir::Binding& binding) {
  const Sliding sliding(op.window, inputs[0], nullptr, binding);
  const Shape& shape = inputs[1].shape();
  const Tensor grouped =
      inputs[1].reshaped({op.groups, shape[0] / op.groups, shape[1], sliding.taps()});
  return filter(inputs[0], transpose(grouped, {0, 2, 1, 3}), shape[1] * op.groups, op.groups,
                sliding);
}

Tensor pool(const ir::op::Pool& op, const Tensor& x, const ir::Binding& binding) {
  const Shape overhang = ir::evaluate(op.overhang, binding);
  const Sliding sliding(op.window, x, &overhang, binding);
  const Tensor wide = convert(x, wide_type(x.dtype()));
  const Tensor lowest = extreme(x.dtype(), true);
  const Tensor result(wide.dtype(), sliding.result_shape(x.shape()[0], x.shape()[1]));
  const int64_t pixels = sliding.pixels_out();
  const int64_t taps = sliding.taps();
  const int64_t planes = x.shape()[0] * x.shape()[1];
  // A task shares its offsets among many planes, but not so many that it cannot be interrupted.
  const int64_t bunch = 1 + (int64_t{1} << 18) / taps;
  const int64_t bunches = ceil_div(planes, bunch);
  ThreadPool::shared().for_each(ceil_div(pixels, kPanelWidth) * bunches, [&](int64_t task, int) {
    const int64_t first = task / bunches * kPanelWidth;
    const int64_t start = task % bunches * bunch;
    const int64_t width = std::min(kPanelWidth, pixels - first);
    const Shape offsets = sliding.offsets(first, width);
    with_wide_type(x.dtype(), [&]<class T>(T) {
      for (int64_t plane = start; plane < std::min(planes, start + bunch); ++plane) {
        const T* in = wide.data<T>() + plane * sliding.pixels_in();
        T* out = result.data<T>() + plane * pixels + first;
        for (int64_t j = 0; j < width; ++j) {
          out[j] = pool_window(op.kind, in, &offsets[j], taps, *lowest.data<T>());
        }
      }
    });
  });
  return convert(result, x.dtype());
}

}  // namespace conrod::reference
