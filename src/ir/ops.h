// The core operations. Axes are never negative. Shapes are logical: the planner chooses layouts.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "ir/scalar.h"
#include "ir/type.h"

/// Lists an operation's fields, from which it is printed, compared and specialised.
#define CONROD_FIELDS(...)                              \
  auto fields() { return std::tie(__VA_ARGS__); }       \
  auto fields() const { return std::tie(__VA_ARGS__); } \
  static constexpr const char* kFieldNames = #__VA_ARGS__

namespace conrod::ir {

class Graph;
using Subgraph = std::shared_ptr<const Graph>;
using Axes = std::vector<int>;

/// A window that slides over the spatial axes, which follow the batch and channel axes.
struct Window {
  Shape size;
  Shape stride;
  Shape dilation;
  Dims pad_before;
  Dims pad_after;
  CONROD_FIELDS(size, stride, dilation, pad_before, pad_after);

  /// Stride 1, no dilation and no padding.
  static Window plain(const Shape& size);
  int rank() const { return static_cast<int>(size.size()); }
  /// The input elements that one position spans along `axis`.
  int64_t span(int axis) const { return (size[axis] - 1) * dilation[axis] + 1; }
  /// For a ConvTranspose: whether it has several phases, each of as many taps, and pads only crop.
  bool has_whole_phases() const;
};

/// A part of the model that can be lowered only once its inputs are at hand.
class Region {
 public:
  virtual ~Region() = default;
  /// The inputs whose elements `key` and `lower` read. These arrive on the host; of the others
  /// only types and shapes may be read.
  virtual std::vector<int> inspected_inputs() const = 0;
  /// Inputs with equal keys are served by one graph.
  virtual std::string key(const Data& inputs) const = 0;
  /// A graph that takes all of `inputs` and shares no symbol with the enclosing one.
  virtual Graph lower(const Data& inputs) const = 0;
};

using HostFunction = std::function<Data(const Data& inputs, const Binding& binding)>;

namespace op {

// Sources.

/// One of the graph's inputs.
struct Input {
  Type type;
  CONROD_FIELDS(type);
};

struct Constant {
  Tensor value;
  CONROD_FIELDS(value);
};

/// A small integer or Bool tensor whose elements follow from the symbols.
struct Sizes {
  DType dtype;
  Shape shape;
  Dims values;
  CONROD_FIELDS(dtype, shape, values);
};

/// The Int64 vector 0, 1, ..., length - 1.
struct Iota {
  Dim length;
  CONROD_FIELDS(length);
};

// Facts about sizes.

/// (integers): binds each symbol to the matching element. It has no output, nor has Require.
struct ReadSizes {
  Dims symbols;
  CONROD_FIELDS(symbols);
};

/// A fact about sizes that could not be proved, and so is checked as soon as they are known.
struct Require {
  enum class Relation : uint8_t { Equal, AtMost, EqualOrOne, Broadcastable };
  Dim a;
  Relation relation;
  Dim b;
  /// What is wrong if it does not hold. The first "{}" stands for `a` and the second for `b`.
  std::string message;
  CONROD_FIELDS(a, relation, b, message);
};

/// (Bool scalar, two Int64 scalars): a requirement on sizes that stay on the device. It gives its
/// condition, and runs even if nothing uses that.
struct Check {
  std::string message;
  CONROD_FIELDS(message);
};

// Elementwise.

/// (operands...): applies `fn` with numpy's broadcasting.
struct Map {
  Fn fn;
  DType to = DType::Float32;
  CONROD_FIELDS(fn, to);
};

// Views, which cost nothing wherever strides can express them.

struct Reshape {
  Dims shape;
  CONROD_FIELDS(shape);
};

/// Output axis i is input axis `order[i]`.
struct Transpose {
  Axes order;
  CONROD_FIELDS(order);
};

struct Broadcast {
  Dims shape;
  CONROD_FIELDS(shape);
};

/// Along each axis, `size` elements from `start` on, `step` apart. All must lie inside.
struct Slice {
  Dims start;
  Dims size;
  Shape step;
  CONROD_FIELDS(start, size, step);
};

// Data movement. A negative index counts from the end; one out of range is an error.

struct Concat {
  int axis;
  CONROD_FIELDS(axis);
};

/// (x, scalar fill). Amounts are not negative.
struct Pad {
  enum class Mode : uint8_t { Constant, Edge, Reflect, Wrap };
  Dims before;
  Dims after;
  Mode mode = Mode::Constant;
  CONROD_FIELDS(before, after, mode);
};

/// (x, indices): the axes of `indices` take the place of `axis`.
struct Gather {
  int axis;
  CONROD_FIELDS(axis);
};

/// (Float32 x, and then pairs of Int64 indices [N] and weights [N]): the sum of the Gathers along
/// `axis`, each times its weights along that axis. It resamples x.
struct Blend {
  int axis;
  CONROD_FIELDS(axis);
};

/// (x, indices of the same rank): each element's place is its own, with its index along `axis`.
struct GatherElements {
  int axis;
  CONROD_FIELDS(axis);
};

/// (x, indices): the last axis of `indices` addresses the axes that follow the shared batch axes.
struct GatherNd {
  int batch_axes = 0;
  CONROD_FIELDS(batch_axes);
};

enum class Combine : uint8_t { Replace, Add, Mul, Min, Max };

/// (x, indices, updates): the inverse of GatherElements.
struct ScatterElements {
  int axis;
  Combine combine = Combine::Replace;
  CONROD_FIELDS(axis, combine);
};

/// (x, indices, updates): the inverse of GatherNd.
struct ScatterNd {
  Combine combine = Combine::Replace;
  CONROD_FIELDS(combine);
};

// Reductions. Reduced axes stay, with size 1.

struct Reduce {
  enum class Kind : uint8_t { Sum, Mean, Product, Min, Max };
  Kind kind;
  Axes axes;  ///< Ascending.
  CONROD_FIELDS(kind, axes);
};

/// The Int64 position of the largest or smallest element; of equal ones the first, or the last.
struct ArgReduce {
  int axis;
  bool largest = true;
  bool last = false;
  CONROD_FIELDS(axis, largest, last);
};

/// Running sums, or products.
struct Accumulate {
  int axis;
  bool product = false;
  bool exclusive = false;
  bool reverse = false;
  CONROD_FIELDS(axis, product, exclusive, reverse);
};

/// Gives sorted values and their Int64 positions. Of equal values the earlier comes first.
struct TopK {
  int axis;
  Dim k;
  bool largest = true;
  CONROD_FIELDS(axis, k, largest);
};

struct Softmax {
  int axis;
  bool log = false;
  CONROD_FIELDS(axis, log);
};

/// (x - mean) / sqrt(variance + epsilon) over `axes`; without `centre`, the mean is taken as 0.
/// Scale and bias are Maps that follow.
struct Norm {
  Axes axes;  ///< Ascending.
  float epsilon;
  bool centre = true;
  CONROD_FIELDS(axes, epsilon, centre);
};

// Contractions. A bias is a Map that follows. A MatMul or a Conv of UInt8 or Int32 by Int8 gives
// Int32.

/// ([..., M, K], [..., K, N]), with the leading axes broadcast.
struct MatMul {
  CONROD_FIELDS();
};

/// (x [..., M, K], UInt32 words [W, N]): a MatMul by weights that stay quantised. Down a column,
/// each `block` of weights is a Float32 scale, a Float32 zero and then unsigned codes of 4 or 8
/// `bits`, the first in the lowest bits. A weight is (code - zero) * scale.
struct CodedMatMul {
  static constexpr int kHeaderWords = 2;
  int bits;
  int64_t block;  ///< Its codes fill whole words.
  CONROD_FIELDS(bits, block);

  int per_word() const { return 32 / bits; }
  int64_t block_words() const { return kHeaderWords + block / per_word(); }
  /// The row of words that holds the scale of weight `k`, and the one that holds its code.
  int64_t header_row(int64_t k) const { return k / block * block_words(); }
  int64_t code_row(int64_t k) const {
    return header_row(k) + kHeaderWords + k % block / per_word();
  }
};

/// (x [N, C, ...], weights [O, C / groups, ...]).
struct Conv {
  Window window;
  int64_t groups = 1;
  CONROD_FIELDS(window, groups);
};

/// (x [N, C, ...], weights [C, O / groups, ...]). The pads crop the full result, or extend it with
/// zeros where they are negative.
struct ConvTranspose {
  Window window;
  int64_t groups = 1;
  CONROD_FIELDS(window, groups);
};

/// (q [..., L, D], k [..., S, D], v [..., S, E], optional bias that broadcasts to [..., L, S]):
/// softmax(scale * q k^T + bias) v. The leading axes of q, k and v are equal.
struct Attention {
  float scale;
  CONROD_FIELDS(scale);
};

/// Padding never wins a maximum, and counts in a mean only with `MeanWithPads`.
struct Pool {
  enum class Kind : uint8_t { Max, Mean, MeanWithPads };
  Kind kind;
  Window window;
  /// Room beyond `pad_after` into which windows may reach, and which never counts.
  Dims overhang;
  CONROD_FIELDS(kind, window, overhang);
};

/// (x [N, C, H, W], boxes [R, 4] as x1 y1 x2 y2, Int64 images [R]), as ONNX defines it.
struct RoiAlign {
  int64_t height;
  int64_t width;
  int64_t sampling_ratio;
  float scale;
  bool half_pixel;
  bool maximum;
  CONROD_FIELDS(height, width, sampling_ratio, scale, half_pixel, maximum);
};

/// Nms with a result of fixed size, for a device. It takes no limit among its inputs, and gives the
/// Int64 boxes [B, C, limit] that stay, best first and then -1.
struct Suppress {
  bool centre_boxes;
  Dim limit;
  CONROD_FIELDS(centre_boxes, limit);
};

// Sizes that depend on data. `count` is a symbol that the operation binds.

/// The Int64 coordinates [rank, count] of the elements that are not zero.
struct NonZero {
  Dim count;
  CONROD_FIELDS(count);
};

/// (boxes [B, N, 4], scores [B, C, N], and the scalars: Int64 limit per class, overlap threshold,
/// score threshold): Int64 rows [count, 3] of image, class and box, as ONNX defines them.
struct Nms {
  bool centre_boxes;
  Dim count;
  CONROD_FIELDS(centre_boxes, count);
};

// Control. A subgraph sees the enclosing symbols, but takes every value as an input. In `results`
// and among a subgraph's inputs, a symbol that is not yet bound is bound by the actual shape.

/// (Bool condition, arguments of either branch...).
struct If {
  Subgraph then_branch;
  Subgraph else_branch;
  std::vector<Type> results;
  CONROD_FIELDS(then_branch, else_branch, results);
};

/// (Int64 limit, Bool condition, carried values..., captured values...). The body takes the Int64
/// scalar trip number in place of the limit. It gives the next condition, the carried values, and
/// then values to stack along a new first axis; the loop gives the last two.
struct Loop {
  Subgraph body;
  int carried;
  std::vector<Type> results;
  CONROD_FIELDS(body, carried, results);
};

/// Work that no device needs to know: strings, sequences, random numbers, rare mathematics.
struct Host {
  std::string name;
  std::shared_ptr<const HostFunction> function;
  std::vector<Type> results;
  /// False if equal inputs may give unequal results. Such a call is never folded or merged.
  bool pure = true;
  CONROD_FIELDS(name, function, results, pure);
};

struct Deferred {
  std::shared_ptr<const Region> region;
  std::vector<Type> results;
  CONROD_FIELDS(region, results);
};

}  // namespace op
}  // namespace conrod::ir

// clang-format off
#define CONROD_OPS(X)                                                                     \
  X(Input) X(Constant) X(Sizes) X(Iota) X(ReadSizes) X(Require) X(Check) X(Map)           \
  X(Reshape) X(Transpose) X(Broadcast) X(Slice)                                           \
  X(Concat) X(Pad) X(Gather) X(GatherElements) X(GatherNd) X(ScatterElements) X(ScatterNd) \
  X(Blend) X(CodedMatMul) \
  X(Reduce) X(ArgReduce) X(Accumulate) X(TopK) X(Softmax) X(Norm)                         \
  X(MatMul) X(Conv) X(ConvTranspose) X(Attention) X(Pool) X(RoiAlign)      \
  X(Suppress) X(NonZero) X(Nms) X(If) X(Loop) X(Host) X(Deferred)
// clang-format on
