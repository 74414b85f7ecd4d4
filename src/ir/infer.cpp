#include "ir/infer.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace conrod::ir {
namespace {

using Relation = op::Require::Relation;
using Types = std::vector<Type>;

Dims range(const Dims& dims, int64_t begin, int64_t end) {
  return {dims.begin() + begin, dims.begin() + end};
}

Dims operator+(Dims a, const Dims& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// One rule for each operation. Rules never loosen a size: an open question becomes a requirement.
class Rules {
 public:
  Rules(const Types& inputs, std::vector<op::Require>& requirements)
      : in_(inputs), requirements_(requirements) {}

  Types operator()(const op::Input& op) { return {op.type}; }
  Types operator()(const op::Constant& op) { return {Type::of(op.value)}; }
  Types operator()(const op::Sizes& op) { return {{op.dtype, to_dims(op.shape)}}; }
  Types operator()(const op::Iota& op) { return {{DType::Int64, sized({op.length})}}; }
  Types operator()(const op::Require&) { return {}; }

  Types operator()(const op::Check&) {
    takes(3);
    return {{DType::Bool, {}}};
  }

  Types operator()(const op::ReadSizes& op) {
    takes(1);
    integers(0);
    equal(product(in_[0].shape), std::ssize(op.symbols), "it has {} sizes where {} are needed");
    return {};
  }

  Types operator()(const op::Map& op) {
    takes(arity(op.fn));
    const int first = op.fn == Fn::Where ? 1 : 0;
    CONROD_CHECK(first == 0 || in_[0].dtype == DType::Bool, "the condition is {}, not bool",
                 in_[0].dtype);
    same_dtype(first, arity(op.fn));
    Dims shape;
    for (const Type& type : in_) shape = broadcast_shapes(shape, type.shape);
    if (op.fn == Fn::Cast || op.fn == Fn::Bitcast) return {{op.to, shape}};
    return {{gives_bool(op.fn) ? DType::Bool : in_[first].dtype, shape}};
  }

  Types operator()(const op::Reshape& op) {
    takes(1);
    equal(product(in_[0].shape), product(sized(op.shape)),
          "cannot reshape {} elements into a shape that holds {}");
    return shaped(op.shape);
  }

  Types operator()(const op::Transpose& op) {
    takes(1);
    Axes sorted = op.order;
    std::ranges::sort(sorted);
    CONROD_CHECK(std::ssize(sorted) == in_[0].rank(), "the order [{}] does not fit rank {}",
                 join(op.order, ","), in_[0].rank());
    ascending(sorted);
    Dims shape;
    for (const int axis : op.order) shape.push_back(in_[0].shape[axis]);
    return shaped(shape);
  }

  Types operator()(const op::Broadcast& op) {
    takes(1);
    broadcasts_to(in_[0].shape, sized(op.shape));
    return shaped(op.shape);
  }

  Types operator()(const op::Slice& op) {
    takes(1);
    per_axis({op.start.size(), op.size.size(), op.step.size()}, in_[0].rank());
    return shaped(sized(op.size));
  }

  Types operator()(const op::Concat& op) {
    CONROD_CHECK(!in_.empty(), "there is nothing to concatenate");
    takes(std::ssize(in_));
    same_dtype(0, std::ssize(in_));
    Dims shape = in_[0].shape;
    shape[axis_of(op.axis)] = 0;
    for (const Type& type : in_) {
      CONROD_CHECK(type.rank() == in_[0].rank(), "{} and {} differ in rank", in_[0], type);
      for (int axis = 0; axis < type.rank(); ++axis) {
        shape[axis] = axis == op.axis ? shape[axis] + type.shape[axis]
                                      : equal(shape[axis], type.shape[axis],
                                              "sizes {} and {} differ off the joined axis");
      }
    }
    return shaped(shape);
  }

  Types operator()(const op::Pad& op) {
    takes(2);
    same_dtype(0, 2);
    equal(product(in_[1].shape), 1, "the fill value has {} elements, not {}");
    per_axis({op.before.size(), op.after.size()}, in_[0].rank());
    Dims shape = in_[0].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Dim added = sized({op.before[axis]})[0] + sized({op.after[axis]})[0];
      if (op.mode != op::Pad::Mode::Constant) {
        require(min(added, 1), Relation::AtMost, shape[axis],
                "an empty axis has nothing to pad with");
      }
      shape[axis] = shape[axis] + added;
    }
    return shaped(shape);
  }

  Types operator()(const op::Gather& op) {
    takes(2);
    integers(1);
    const Dims& x = in_[0].shape;
    const int axis = axis_of(op.axis);
    return shaped(range(x, 0, axis) + in_[1].shape + range(x, axis + 1, std::ssize(x)));
  }

  Types operator()(const op::Blend& op) {
    CONROD_CHECK(in_.size() >= 3 && in_.size() % 2 == 1, "it takes pairs of indices and weights");
    for (size_t i = 1; i < in_.size(); ++i) {
      CONROD_CHECK(in_[i].rank() == 1 && in_[i].shape == in_[1].shape, "{} is not a list like {}",
                   in_[i], in_[1]);
    }
    Dims shape = in_[0].shape;
    shape[axis_of(op.axis)] = in_[1].shape[0];
    return shaped(shape);
  }

  Types operator()(const op::GatherElements& op) {
    takes(2);
    element_indices(op.axis);
    return shaped(in_[1].shape);
  }

  Types operator()(const op::GatherNd& op) {
    takes(2);
    return shaped(addressed_shape(op.batch_axes));
  }

  Types operator()(const op::ScatterElements& op) {
    takes(3);
    element_indices(op.axis);
    updates_have(in_[1].shape);
    return {in_[0]};
  }

  Types operator()(const op::ScatterNd&) {
    takes(3);
    updates_have(addressed_shape(0));
    return {in_[0]};
  }

  Types operator()(const op::Reduce& op) {
    takes(1);
    Dims shape = in_[0].shape;
    for (const int axis : ascending(op.axes)) shape[axis] = 1;
    return shaped(shape);
  }

  Types operator()(const op::ArgReduce& op) {
    takes(1);
    Dims shape = in_[0].shape;
    require(1, Relation::AtMost, shape[axis_of(op.axis)], "an empty axis has no extreme element");
    shape[op.axis] = 1;
    return {{DType::Int64, shape}};
  }

  Types operator()(const op::Accumulate& op) { return along({op.axis}); }
  Types operator()(const op::Softmax& op) { return along({op.axis}); }
  Types operator()(const op::Norm& op) { return along(op.axes); }

  Types operator()(const op::TopK& op) {
    takes(1);
    Dims shape = in_[0].shape;
    require(op.k, Relation::AtMost, shape[axis_of(op.axis)],
            "K is {}, but the axis has {} elements");
    shape[op.axis] = sized({op.k})[0];
    return {{in_[0].dtype, shape}, {DType::Int64, shape}};
  }

  Types operator()(const op::MatMul&) {
    takes(2);
    const Dims& a = in_[0].shape;
    const Dims& b = in_[1].shape;
    CONROD_CHECK(a.size() >= 2 && b.size() >= 2, "{} and {} are not both matrices", in_[0], in_[1]);
    equal(a.back(), b.end()[-2], "the inner sizes of a matrix product differ: {} and {}");
    const Dims batch =
        broadcast_shapes(range(a, 0, std::ssize(a) - 2), range(b, 0, std::ssize(b) - 2));
    return sums(batch + Dims{a.end()[-2], b.back()});
  }

  Types operator()(const op::CodedMatMul& op) {
    takes(2);
    CONROD_CHECK(in_[0].rank() >= 2 && in_[1].rank() == 2 && in_[1].dtype == DType::UInt32,
                 "{} and {} are not a matrix and its words", in_[0], in_[1]);
    Dims shape = in_[0].shape;
    equal(divide_up(shape.back(), op.block) * op.block_words(), in_[1].shape[0],
          "a column of weights takes {} words, but has {}");
    shape.back() = in_[1].shape[1];
    return shaped(shape);
  }

  Types operator()(const op::Conv& op) {
    filter(op.window, op.groups);
    const Dims& w = in_[1].shape;
    equal(in_[0].shape[1], w[1] * op.groups, "the input has {} channels, but the weights take {}");
    return sums(Dims{in_[0].shape[0], w[0]} + slide(op.window, Dims(op.window.rank(), 0)));
  }

  Types operator()(const op::ConvTranspose& op) {
    filter(op.window, op.groups);
    same_dtype(0, 2);
    const Dims& x = in_[0].shape;
    const Window& window = op.window;
    equal(x[1], in_[1].shape[0], "the input has {} channels, but the weights take {}");
    Dims shape = {x[0], in_[1].shape[1] * op.groups};
    for (int i = 0; i < window.rank(); ++i) {
      shape.push_back((x[2 + i] - 1) * window.stride[i] + window.span(i) - window.pad_before[i] -
                      window.pad_after[i]);
    }
    return shaped(sized(shape));
  }

  Types operator()(const op::Attention&) {
    takes(in_.size() == 4 ? 4 : 3);
    same_dtype(0, std::ssize(in_));
    const int rank = in_[0].rank();
    CONROD_CHECK(rank >= 2 && in_[1].rank() == rank && in_[2].rank() == rank,
                 "queries {}, keys {} and values {} do not fit together", in_[0], in_[1], in_[2]);
    const Dims& q = in_[0].shape;
    const Dims& k = in_[1].shape;
    const Dims& v = in_[2].shape;
    for (int axis = 0; axis < rank; ++axis) {
      if (axis != rank - 2) equal(q[axis], k[axis], "queries and keys differ: {} and {}");
      if (axis != rank - 1) equal(k[axis], v[axis], "keys and values differ: {} and {}");
    }
    if (in_.size() == 4) broadcasts_to(in_[3].shape, range(q, 0, rank - 1) + Dims{k[rank - 2]});
    return shaped(range(q, 0, rank - 1) + Dims{v.back()});
  }

  Types operator()(const op::Pool& op) {
    takes(1);
    fits(op.window);
    per_axis({op.overhang.size()}, op.window.rank());
    return shaped(range(in_[0].shape, 0, 2) + slide(op.window, op.overhang));
  }

  Types operator()(const op::RoiAlign& op) {
    takes(3);
    same_dtype(0, 2);
    ranks({4, 2, 1});
    integers(2);
    equal(in_[1].shape[1], 4, "a box has {} coordinates, not {}");
    equal(in_[1].shape[0], in_[2].shape[0], "there are {} boxes but {} image indices");
    return shaped(sized({in_[1].shape[0], in_[0].shape[1], op.height, op.width}));
  }

  Types operator()(const op::NonZero& op) {
    takes(1);
    return {{DType::Int64, {in_[0].rank(), op.count}}};
  }

  Types operator()(const op::Suppress& op) {
    scored_boxes({3, 3, 0, 0});
    return {{DType::Int64, sized({in_[1].shape[0], in_[1].shape[1], op.limit})}};
  }

  Types operator()(const op::Nms& op) {
    scored_boxes({3, 3, 0, 0, 0});
    return {{DType::Int64, {op.count, 3}}};
  }

  Types operator()(const op::If& op) { return op.results; }
  Types operator()(const op::Loop& op) { return op.results; }
  Types operator()(const op::Host& op) { return op.results; }
  Types operator()(const op::Deferred& op) { return op.results; }

 private:
  void require(const Dim& a, Relation relation, const Dim& b, const char* message) {
    op::Require requirement{a, relation, b, message};
    if (!settle(requirement)) requirements_.push_back(std::move(requirement));
  }

  /// Gives the better known of the two.
  Dim equal(const Dim& a, const Dim& b, const char* message) {
    require(a, Relation::Equal, b, message);
    return b.is_constant() ? b : a;
  }

  Dims sized(const Dims& shape) {
    for (const Dim& dim : shape) require(-dim, Relation::AtMost, 0, "a size is {} below zero");
    return shape;
  }

  Types shaped(Dims shape) const { return {{in_[0].dtype, std::move(shape)}}; }

  /// UInt8 or Int32 by Int8 adds up in Int32. Other factors share their type with the result.
  Types sums(Dims shape) const {
    const bool by_bytes = in_[1].dtype == DType::Int8;
    if (by_bytes && (in_[0].dtype == DType::UInt8 || in_[0].dtype == DType::Int32)) {
      return {{DType::Int32, std::move(shape)}};
    }
    same_dtype(0, 2);
    return shaped(std::move(shape));
  }

  void takes(int64_t count) const {
    CONROD_CHECK(std::ssize(in_) == count, "it has {} inputs, not {}", in_.size(), count);
    CONROD_CHECK(std::ranges::all_of(in_, &Type::is_tensor), "it takes only tensors of known rank");
  }

  void same_dtype(int64_t begin, int64_t end) const {
    for (int64_t i = begin; i < end; ++i) {
      CONROD_CHECK(in_[i].dtype == in_[begin].dtype, "its inputs must have one type, not {} and {}",
                   in_[begin].dtype, in_[i].dtype);
    }
  }

  void integers(int input) const {
    CONROD_CHECK(is_integer(in_[input].dtype), "{} is given where integers are needed", in_[input]);
  }

  void ranks(const std::vector<int>& wanted) const {
    for (size_t i = 0; i < wanted.size(); ++i) {
      CONROD_CHECK(in_[i].rank() == wanted[i], "{} is given where rank {} is needed", in_[i],
                   wanted[i]);
    }
  }

  static void per_axis(std::initializer_list<size_t> counts, int rank) {
    for (const size_t count : counts) {
      CONROD_CHECK(count == rank, "{} values are given for {} axes", count, rank);
    }
  }

  int axis_of(int axis) const {
    CONROD_CHECK(axis >= 0 && axis < in_[0].rank(), "{} has no axis {}", in_[0], axis);
    return axis;
  }

  Axes ascending(const Axes& axes) const {
    for (size_t i = 0; i < axes.size(); ++i) {
      CONROD_CHECK(axis_of(axes[i]) > (i > 0 ? axes[i - 1] : -1), "axis {} is named twice",
                   axes[i]);
    }
    return axes;
  }

  Types along(const Axes& axes) const {
    takes(1);
    ascending(axes);
    return {in_[0]};
  }

  Dims broadcast_shapes(Dims a, Dims b) {
    if (a.size() < b.size()) std::swap(a, b);
    for (size_t i = 0, at = a.size() - b.size(); i < b.size(); ++i, ++at) {
      require(a[at], Relation::Broadcastable, b[i], "sizes {} and {} cannot be broadcast together");
      a[at] = broadcast(a[at], b[i]);
    }
    return a;
  }

  void broadcasts_to(const Dims& from, const Dims& to) {
    CONROD_CHECK(from.size() <= to.size(), "{} cannot be broadcast to {}", from, to);
    for (size_t i = 0, at = to.size() - from.size(); i < from.size(); ++i, ++at) {
      require(from[i], Relation::EqualOrOne, to[at], "size {} cannot be broadcast to {}");
    }
  }

  void scored_boxes(const std::vector<int>& wanted) {
    takes(std::ssize(wanted));
    ranks(wanted);
    equal(in_[0].shape[2], 4, "a box has {} coordinates, not {}");
    equal(in_[0].shape[0], in_[1].shape[0], "there are boxes for {} images but scores for {}");
    equal(in_[0].shape[1], in_[1].shape[2], "there are {} boxes but {} scores to a class");
  }

  void element_indices(int axis) {
    integers(1);
    axis_of(axis);
    ranks({in_[0].rank(), in_[0].rank()});
    for (int i = 0; i < in_[0].rank(); ++i) {
      if (i == axis) continue;
      require(in_[1].shape[i], Relation::AtMost, in_[0].shape[i],
              "the indices have size {} where the data have only {}");
    }
  }

  Dims addressed_shape(int batch_axes) {
    integers(1);
    const Dims& x = in_[0].shape;
    const Dims& indices = in_[1].shape;
    CONROD_CHECK(batch_axes >= 0 && std::ssize(indices) > batch_axes &&
                     indices.back().value() <= std::ssize(x) - batch_axes,
                 "the indices {} cannot address {}", in_[1], in_[0]);
    for (int i = 0; i < batch_axes; ++i) equal(x[i], indices[i], "batch sizes {} and {} differ");
    return range(indices, 0, std::ssize(indices) - 1) +
           range(x, batch_axes + indices.back().value(), std::ssize(x));
  }

  void updates_have(const Dims& shape) {
    CONROD_CHECK(in_[2].dtype == in_[0].dtype && in_[2].shape.size() == shape.size(),
                 "the updates are {}, not {}", in_[2], Type{in_[0].dtype, shape});
    for (size_t i = 0; i < shape.size(); ++i) {
      equal(in_[2].shape[i], shape[i], "the updates have size {} where {} is needed");
    }
  }

  void fits(const Window& window) {
    CONROD_CHECK(window.rank() > 0 && in_[0].rank() == window.rank() + 2,
                 "a window of {} axes does not fit {}", window.rank(), in_[0]);
    per_axis({window.stride.size(), window.dilation.size(), window.pad_before.size(),
              window.pad_after.size()},
             window.rank());
    for (const Shape* values : {&window.size, &window.stride, &window.dilation}) {
      CONROD_CHECK(std::ranges::min(*values) > 0 && std::ranges::max(*values) <= INT32_MAX,
                   "a window's sizes, strides and dilations must be positive, not [{}]",
                   join(*values, ","));
    }
  }

  void filter(const Window& window, int64_t groups) {
    takes(2);
    fits(window);
    ranks({in_[0].rank(), in_[0].rank()});
    CONROD_CHECK(groups > 0, "the number of groups is {}", groups);
    equal(in_[1].shape[0] % groups, 0, "the groups leave {} channels over");
    for (int i = 0; i < window.rank(); ++i) {
      equal(in_[1].shape[2 + i], window.size[i], "the weights have size {}, but the window {}");
    }
  }

  Dims slide(const Window& window, const Dims& overhang) {
    sized(window.pad_before + window.pad_after);
    Dims shape;
    for (int i = 0; i < window.rank(); ++i) {
      const Dim room =
          in_[0].shape[2 + i] + window.pad_before[i] + window.pad_after[i] + overhang[i];
      require(window.span(i), Relation::AtMost, room,
              "a window of {} does not fit a padded input of {}");
      shape.push_back((room - window.span(i)) / window.stride[i] + 1);
    }
    return shape;
  }

  const Types& in_;
  std::vector<op::Require>& requirements_;
};

/// So that nothing later need fear for its arithmetic on known sizes.
void check_limits(const Type& type) {
  check_rank(type.shape);
  int64_t room = limits::kElements;
  for (const Dim& dim : type.shape) {
    if (!dim.is_constant()) continue;
    CONROD_CHECK(dim.value() >= 0, "the shape {} has a negative size", type.shape);
    room /= std::max<int64_t>(dim.value(), 1);
    CONROD_CHECK(room > 0 && dim.value() <= kMaxSize,
                 "{} is too large: a tensor has at most 2^48 elements, and an axis under 2^40\n"
                 "  check the sizes that it is made from",
                 type);
  }
}

bool proved(const op::Require& r) {
  switch (r.relation) {
    case Relation::Equal: return r.a == r.b;
    case Relation::AtMost: return proves_at_most(r.a, r.b);
    case Relation::EqualOrOne: return r.a == r.b || r.a == 1;
    case Relation::Broadcastable: return r.a == r.b || r.a == 1 || r.b == 1;
  }
  return false;
}

}  // namespace

bool settle(const op::Require& requirement) {
  if (proved(requirement)) return true;
  if (!requirement.a.is_constant() || !requirement.b.is_constant()) return false;
  throw Error(with_sizes(requirement.message, requirement.a.value(), requirement.b.value()));
}

std::string with_sizes(std::string message, int64_t a, int64_t b) {
  for (const int64_t size : {a, b}) {
    const size_t at = message.find("{}");
    if (at != std::string::npos) message.replace(at, 2, std::to_string(size));
  }
  return message;
}

Inference infer(const Op& op, const std::vector<Type>& inputs) {
  Inference inference;
  inference.types = op.visit(Rules(inputs, inference.requirements));
  std::ranges::for_each(inference.types, check_limits);
  return inference;
}

}  // namespace conrod::ir
