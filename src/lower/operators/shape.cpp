#include "lower/registry.h"

namespace conrod::lower {
namespace {

Exprs identity(Call& call) { return {call.datum(0)}; }
Exprs element_count(Call& call) { return {size(call.builder(), call.input(0).count())}; }

Exprs shape_of(Call& call) {
  const Expr x = call.input(0);
  const auto bound = [&](const char* name, int64_t otherwise) {
    const int64_t axis = call.integer(name, otherwise);
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()));
  };
  const int start = bound("start", 0);
  return {sizes(call.builder(), dims_of(x, start, std::max(start, bound("end", x.rank()))))};
}

/// Replaces the 0 and the -1 of a shape. A size that follows from other sizes is taken literally:
/// it is 0 only for an empty tensor, and asking each time would bury every later size in choices.
Dims resolve_shape(Expr x, Dims shape, bool copy_zeros) {
  std::optional<size_t> open;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && copy_zeros) {
      CONROD_CHECK(axis < x.rank(), "the shape {} copies an axis that the input lacks", shape);
      shape[axis] = x.shape()[axis];
    } else if (shape[axis] == -1) {
      CONROD_CHECK(!open, "the shape holds more than one -1");
      open = axis;
      shape[axis] = 1;
    }
  }
  if (open) shape[*open] = x.count() / product(shape);
  return shape;
}

/// The same for a shape that depends on data. It is resolved as a tensor, so that each size is then
/// a plain symbol.
Dims read_shape(Call& call, Expr x, bool copy_zeros) {
  Expr shape = cast(flatten(call.input(1)), DType::Int64);
  const std::vector<std::optional<Dim>> parts = partly_known(shape);
  Dims copied = x.shape();
  copied.resize(parts.size(), 0);
  if (copy_zeros) shape = where(equal(shape, 0), sizes(call.builder(), copied), shape);
  const Expr rest = map(Fn::Abs, reduce(Reduction::Product, shape, {0}));
  shape = where(equal(shape, -1), shape.like(x.count()) / rest, shape);
  Dims dims = call.builder().read_sizes(shape, kSizeBounds);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (parts[axis] && parts[axis] != -1) {
      dims[axis] = parts[axis] == 0 && copy_zeros ? copied[axis] : *parts[axis];
    }
  }
  return dims;
}

Exprs reshape_node(Call& call) {
  const Expr x = call.input(0);
  const bool copy_zeros = !call.flag("allowzero");
  if (call.has(1)) {
    if (call.input(1).dtype() == DType::Int32) call.tolerate("a Reshape takes an int32 shape");
    if (call.known(call.input(1).count()) > 0 && !known_sizes(call.input(1))) {
      return {reshape(x, read_shape(call, x, copy_zeros))};
    }
  }
  const std::optional<Dims> shape = call.sizes_from(1, "shape");
  CONROD_CHECK(shape, "input 2, the shape, is missing");
  return {reshape(x, resolve_shape(x, *shape, copy_zeros))};
}

Exprs flatten_node(Call& call) {
  const Expr x = call.input(0);
  const int axis = call.integer("axis", 1) == x.rank() ? x.rank() : call.axis(x.rank(), 1);
  return {reshape(x, {product(dims_of(x, 0, axis)), product(dims_of(x, axis, x.rank()))})};
}

Exprs squeeze_node(Call& call) {
  const Expr x = call.input(0);
  const std::optional<Shape> named = call.ints_from(1, "axes");
  Axes axes = checked_axes(named.value_or(Shape()), x.rank());
  for (const int axis : axes) {
    call.builder().require(x.dim(axis), Relation::Equal, 1,
                           "an axis of size {} cannot be squeezed");
  }
  for (int axis = 0; axis < x.rank() && (!named || named->empty()); ++axis) {
    if (x.dim(axis).bounds().low <= 1 && call.known(x.dim(axis)) == 1) axes.push_back(axis);
  }
  return {drop_axes(x, axes)};
}

Exprs unsqueeze_node(Call& call) {
  const Expr x = call.input(0);
  const std::optional<Shape> named = call.ints_from(1, "axes");
  CONROD_CHECK(named, "its axes are missing");
  Axes axes = checked_axes(*named, x.rank() + static_cast<int>(named->size()));
  std::ranges::sort(axes);
  Dims shape = x.shape();
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return {reshape(x, shape)};
}

Exprs transpose_node(Call& call) {
  const Expr x = call.input(0);
  if (call.has("perm")) return {transpose(x, checked_axes(call.integers("perm"), x.rank()))};
  const Axes forward = axis_range(0, x.rank());
  return {transpose(x, {forward.rbegin(), forward.rend()})};
}

Exprs expand(Call& call) {
  const Expr x = call.input(0);
  Dims shape = call.sizes(1, kSizeBounds);
  if (std::ssize(shape) < x.rank()) shape.insert(shape.begin(), x.rank() - shape.size(), 1);
  for (int back = 1; back <= x.rank(); ++back) {
    Dim& target = shape.end()[-back];
    call.builder().require(x.dim(-back), Relation::Broadcastable, target,
                           "size {} cannot be expanded to {}");
    target = broadcast(x.dim(-back), target);
  }
  return {broadcast_to(x, shape)};
}

Exprs tile_node(Call& call) { return {tile(call.input(0), call.sizes(1, kSizeBounds))}; }

bool blocks_come_first(const Call& call) { return call.choice("mode", {"DCR", "CRD"}) == 0; }

Exprs depth_to_space(Call& call) {
  const Expr x = call.input(0);
  expect_rank(x, 4, "the input");
  const int64_t block = call.positive("blocksize");
  const Dim channels = x.dim(1) / (block * block);
  const Expr moved =
      blocks_come_first(call)
          ? transpose(replace_axes(x, 1, 2, {block, block, channels}), {0, 3, 4, 1, 5, 2})
          : transpose(replace_axes(x, 1, 2, {channels, block, block}), {0, 1, 4, 2, 5, 3});
  return {reshape(moved, {x.dim(0), channels, x.dim(2) * block, x.dim(3) * block})};
}

Exprs space_to_depth(Call& call) {
  const Expr x = call.input(0);
  expect_rank(x, 4, "the input");
  const int64_t block = call.positive("blocksize");
  const Expr blocks = replace_axes(x, 2, 4, {x.dim(2) / block, block, x.dim(3) / block, block});
  const Axes order = blocks_come_first(call) ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4};
  return {merge_axes(transpose(blocks, order), 1, 4)};
}

}  // namespace

Operators shape_operators() {
  return {
      {"DepthToSpace", depth_to_space}, {"Expand", expand},
      {"Flatten", flatten_node},        {"Identity", identity},
      {"Reshape", reshape_node},        {"Shape", shape_of},
      {"Size", element_count},          {"SpaceToDepth", space_to_depth},
      {"Squeeze", squeeze_node},        {"Tile", tile_node},
      {"Transpose", transpose_node},    {"Unsqueeze", unsqueeze_node},
  };
}

}  // namespace conrod::lower
