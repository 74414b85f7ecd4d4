#include "lower/operators/sampling.h"

#include "lower/operators/window.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

/// No coordinate matters beyond this, and arithmetic on it cannot overflow.
constexpr double kFarthest = 1e12;

struct Corner {
  Expr index;
  Expr weight;
  Expr inside;
};

Expr combined(Fn fn, Expr a, Expr b) { return a && b ? map(fn, a, b) : a ? a : b; }

Corner bring_inside(const Tap& tap, Expr extent, Beyond beyond) {
  const Expr index = cast(clamp(tap.place, -kFarthest, kFarthest), DType::Int64);
  if (beyond == Beyond::Zeros || beyond == Beyond::Edge) {
    const Expr nearest = clamp(index, 0, extent - 1);
    return {nearest, tap.weight, beyond == Beyond::Zeros ? equal(index, nearest) : Expr()};
  }
  const Expr turn = extent * 2 - (beyond == Beyond::Mirror ? 1 : 2);
  const Expr phase = index % (beyond == Beyond::Mirror ? turn + 1 : maximum(turn, 1));
  return {minimum(phase, turn - phase), tap.weight};
}

Exprs grid_sample(Call& call) {
  const Expr x = call.input(0);
  const Expr grid = widen(call.input(1));
  const int rank = x.rank() - 2;
  CONROD_CHECK(rank > 0 && rank <= 5, "the input must have 1 to 5 spatial axes");
  expect_rank(grid, x.rank(), "the grid");
  call.builder().require(grid.dim(-1), Relation::Equal, rank, "a point has {} coordinates, not {}");
  const auto filter = static_cast<Filter>(
      call.choice("mode", {"linear", "nearest", "cubic", "bilinear", "nearest", "bicubic"}) % 3);
  const bool corners = call.flag("align_corners");
  auto beyond = static_cast<Beyond>(call.choice("padding_mode", {"zeros", "border", "reflection"}));
  if (beyond == Beyond::Mirror && corners) beyond = Beyond::MirrorCentres;

  const Expr points = unsqueeze(merge_axes(grid, 1, rank + 1), 1);
  std::vector<SampledAxis> axes;
  for (int i = 0; i < rank; ++i) {
    const Expr length = grid.like(x.dim(2 + i));
    const Expr unit = pick(points, 3, rank - 1 - i) + 1;
    const Expr at = corners ? unit * 0.5 * (length - 1) : (unit * length - 1) * 0.5;
    axes.push_back({at, size(call.builder(), x.dim(2 + i))});
  }
  const Expr flat = merge_axes(filter == Filter::Nearest ? x : widen(x), 2, x.rank());
  const Expr y = cast(sample(flat, axes, filter, beyond), x.dtype());
  return {replace_axes(y, 2, 3, dims_of(grid, 1, rank + 1))};
}

Exprs affine_grid(Call& call) {
  const Expr theta = widen(call.input(0));
  const Dims shape = call.sizes(1, kSizeBounds);
  const int rank = static_cast<int>(shape.size()) - 2;
  CONROD_CHECK(rank == 2 || rank == 3, "the size has {} elements, not 4 or 5", shape.size());
  expect_rank(theta, 3, "theta");
  const auto column = [&](int i) { return replace_axes(pick(theta, 2, i), 1, 1, Dims(rank, 1)); };
  Expr grid = column(rank);
  for (int i = 0; i < rank; ++i) {
    const Expr steps = cast(iota(call.builder(), shape[2 + i], rank - i), theta.dtype()) * 2;
    const Expr length = theta.like(shape[2 + i]);
    const Expr unit =
        call.flag("align_corners") ? steps / maximum(length - 1, 1) : (steps + 1) / length;
    grid = grid + (unit - 1) * column(rank - 1 - i);
  }
  return {cast(grid, call.input(0).dtype())};
}

Exprs deform_conv(Call& call) {
  const op::Conv conv{read_window(call, kernel_size(call, call.input(1))),
                      call.positive("group", 1)};
  const Expr y = deformed_conv(call.input(0), call.input(1), call.input(2), call.optional(4), conv,
                               call.positive("offset_group", 1));
  return {scale_and_shift(y, {}, along(call.optional(3), 1, y.rank()))};
}

}  // namespace

Expr cubic_weight(Expr distance, double a) {
  const Expr d = map(Fn::Abs, distance);
  const Expr near = (d * (a + 2) - (a + 3)) * d * d + 1;
  const Expr far = ((d * a - 5 * a) * d + 8 * a) * d - 4 * a;
  return where(at_most(d, 1), near, where(less(d, 2), far, 0));
}

std::vector<Tap> taps_at(Expr coordinate, Filter filter, double cubic_a) {
  if (filter == Filter::Nearest) return {{map(Fn::Round, coordinate)}};
  const Expr below = map(Fn::Floor, coordinate);
  const Expr fraction = coordinate - below;
  if (filter == Filter::Linear)
    return {{below, fraction.like(1) - fraction}, {below + 1, fraction}};
  std::vector<Tap> taps;
  for (int i = -1; i <= 2; ++i) taps.push_back({below + i, cubic_weight(fraction - i, cubic_a)});
  return taps;
}

Expr sample(Expr x, const std::vector<SampledAxis>& axes, Filter filter, Beyond beyond,
            Expr origin) {
  std::vector<Corner> corners(1);
  for (const SampledAxis& axis : axes) {
    std::vector<Corner> extended;
    for (const Tap& tap : taps_at(axis.coordinate, filter)) {
      const Corner next = bring_inside(tap, axis.extent, beyond);
      for (const Corner& corner : corners) {
        extended.push_back({corner.index ? corner.index * axis.extent + next.index : next.index,
                            combined(Fn::Mul, corner.weight, next.weight),
                            combined(Fn::And, corner.inside, next.inside)});
      }
    }
    corners = std::move(extended);
  }
  Expr total;
  for (const Corner& corner : corners) {
    const Expr index = combined(Fn::Add, corner.index, origin);
    Expr term = gather_elements(x, 2, broadcast_to(index, {x.dim(0), x.dim(1), index.dim(-1)}));
    term = scale_and_shift(term, corner.weight, {});
    total = combined(Fn::Add, total, corner.inside ? where(corner.inside, term, 0) : term);
  }
  return total;
}

Expr deformed_conv(Expr x, Expr weights, Expr offsets, Expr mask, const op::Conv& conv,
                   int64_t offset_groups) {
  ir::Builder& builder = *x.builder;
  const ir::Window& window = conv.window;
  const int rank = window.rank();
  CONROD_CHECK(rank <= 3, "it has more than 3 spatial axes");
  // The plain convolution is added only to check the shapes, and is never run.
  const Dims shape = x.apply(conv, {weights}).shape();
  const Dims positions(shape.begin() + 2, shape.end());
  const Dims places = joined(ir::to_dims(window.size), positions);
  const Dim images = x.dim(0) * offset_groups;
  const Dim taps = element_count(window.size);
  const Expr moves = reshape(widen(offsets), {images, taps, rank, product(positions)});

  std::vector<SampledAxis> axes;
  for (int i = 0; i < rank; ++i) {
    Dims apart(2 * rank, 1);
    apart[i] = places[i];
    apart[rank + i] = places[rank + i];
    const Expr plain =
        window_places(builder, window, i, positions[i]) - size(builder, window.pad_before[i]);
    const Expr base = flatten(broadcast_to(reshape(cast(plain, moves.dtype()), apart), places));
    axes.push_back({reshape(pick(moves, 2, i), {images, 1, product(places)}) + base,
                    size(builder, x.dim(2 + i))});
  }
  const Expr flat =
      reshape(x, {images, x.dim(1) / offset_groups, product(dims_of(x, 2, x.rank()))});
  Expr columns = sample(flat, axes, Filter::Linear, Beyond::Zeros);
  if (mask) columns = columns * reshape(mask, {images, 1, product(places)});
  const Dim depth = weights.dim(1) * taps;
  return reshape(matmul(reshape(weights, {conv.groups, shape[1] / conv.groups, depth}),
                        reshape(columns, {x.dim(0), conv.groups, depth, product(positions)})),
                 shape);
}

Operators sampling_operators() {
  return {
      {"AffineGrid", affine_grid},
      {"DeformConv", deform_conv},
      {"GridSample", grid_sample},
  };
}

}  // namespace conrod::lower
