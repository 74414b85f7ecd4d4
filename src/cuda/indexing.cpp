// Operations whose addresses come from data.
#include <algorithm>
#include <numeric>

#include "cuda/chain.h"
#include "cuda/formula.h"
#include "cuda/generated.h"
#include "cuda/tactics.h"

namespace conrod::cuda {
namespace {

namespace op = ir::op;
using plan::Operand;

/// Any gather or scatter, seen from the tensor of picked elements: the result, or the updates.
struct Picking {
  /// With the picked shape, and stride 0 where the indices decide.
  Operand data;
  /// With the picked shape, and then the axis of a tuple.
  Operand indices;
  /// The axes of the data that a tuple addresses.
  ir::Dims sizes;
  ir::Dims strides;
};

ir::Dims spliced(ir::Dims dims, int at, int count, const ir::Dims& inserted) {
  dims.insert(dims.erase(dims.begin() + at, dims.begin() + at + count), inserted.begin(),
              inserted.end());
  return dims;
}

Picking picking_of(const ir::Op& anchor, const Operand& data, const Operand& indices,
                   const ir::Dims& shape) {
  const auto zeros = [](int64_t count) { return ir::Dims(count, 0); };
  Picking picking{data, indices};
  int first = 0;
  int depth = 1;
  ir::Dims& index_strides = picking.indices.strides;
  if (const auto* gather = anchor.as<op::Gather>()) {
    first = gather->axis;
    picking.data.strides = spliced(data.strides, first, 1, zeros(indices.rank()));
    index_strides = spliced(zeros(data.rank() + 1), first, 1, indices.strides);
  } else if (anchor.is<op::GatherElements, op::ScatterElements>()) {
    first = anchor.is<op::GatherElements>() ? anchor.as<op::GatherElements>()->axis
                                            : anchor.as<op::ScatterElements>()->axis;
    picking.data.strides[first] = 0;
    index_strides.emplace_back(0);
  } else {
    first = anchor.is<op::GatherNd>() ? anchor.as<op::GatherNd>()->batch_axes : 0;
    depth = static_cast<int>(indices.shape.back().value());
    picking.data.strides = spliced(data.strides, first, depth, zeros(indices.rank() - 1 - first));
    index_strides =
        spliced(indices.strides, indices.rank() - 1, 0, zeros(data.rank() - first - depth));
  }
  picking.data.shape = picking.indices.shape = shape;
  picking.indices.shape.emplace_back(depth);
  picking.sizes = {data.shape.begin() + first, data.shape.begin() + first + depth};
  picking.strides = {data.strides.begin() + first, data.strides.begin() + first + depth};
  // A move along those axes must keep a vector aligned.
  for (const ir::Dim& stride : picking.strides) {
    picking.data.alignment = std::gcd(
        picking.data.alignment, std::gcd(stride.known_divisor(), kAlignment) * size_of(data.dtype));
  }
  return picking;
}

/// Columns are the innermost axes of `picked` that share one tuple of indices.
Indexing rows_and_columns(const Picking& picking, const Operand& picked) {
  Indexing indexing = {memory_order(picked), {}};
  ir::Axes& rows = indexing[0];
  while (!rows.empty() && picking.indices.strides[rows.back()] == 0) {
    indexing[1].insert(indexing[1].begin(), rows.back());
    rows.pop_back();
  }
  return indexing;
}

void define_indices(Source& source, const Picking& picking, const Indexing& indexing) {
  const ir::Dims& shape = picking.data.shape;
  source.input("Indices", 1, picking.indices, {indexing[0], {picking.data.rank()}}, 1)
      .checks_indices();
  source.size("ROWS", extent(shape, indexing[0])).size("COLUMNS", extent(shape, indexing[1]));
  source.constant("DEPTH", std::ssize(picking.sizes));
  source.sizes("AXIS_SIZES", picking.sizes).sizes("AXIS_STRIDES", picking.strides);
}

}  // namespace

Tactics gather_tactics(const Request& request) {
  const auto make = [request] {
    const plan::Group& group = request.group;
    const ir::Dims& shape = group.output().shape;
    const Picking picking = picking_of(*group.anchor, group.inputs[0], group.inputs[1], shape);
    const Indexing indexing = rows_and_columns(picking, group.output());
    const int width = width_for(group.inputs[0].dtype, extent(shape, indexing[1]));
    Source source("gather.cu", group, indexing, width);
    source.input("X", 0, picking.data, indexing, width).spans(group.inputs[0]);
    define_indices(source, picking, indexing);
    return generate(request.toolbox, source, Grid::covering(ir::product(shape) / width));
  };
  return {{"gather", make}};
}

Tactics blend_tactics(const Request& request) {
  const auto make = [request] {
    const plan::Group& group = request.group;
    const ir::Dims& shape = group.output().shape;
    const int axis = group.anchored<op::Blend>()->axis;
    const auto picking_by = [&](int list) {
      return picking_of(op::Gather{axis}, group.inputs[0], group.inputs[list], shape);
    };
    const Picking picking = picking_by(1);
    const ir::Axes order = memory_order(group.output());
    const auto inner = std::ranges::find(order, axis) + 1;
    const Indexing indexing = {{order.begin(), inner}, {inner, order.end()}};
    const int width = width_for(group.inputs[0].dtype, extent(shape, indexing[1]));
    Source source("blend.cu", group, indexing, width);
    source.input("X", 0, picking.data, indexing, width).spans(group.inputs[0]).checks_indices();
    source.size("ROWS", extent(shape, indexing[0])).size("COLUMNS", extent(shape, indexing[1]));
    source.size("AXIS_SIZE", picking.sizes[0]).size("AXIS_STRIDE", picking.strides[0]);
    for (int i = 1; i < group.anchor_inputs; ++i)
      source.input(fmt::format("List{}", i), i, picking_by(i).indices, {indexing[0], {}}, 1);
    std::vector<std::string> taps;
    for (int i = 1; i < group.anchor_inputs; i += 2)
      taps.push_back(fmt::format("Tap<List{}, List{}>", i, i + 1));
    source.macro("TAPS", join(taps, ", "));
    return generate(request.toolbox, source, Grid::covering(ir::product(shape) / width));
  };
  return {{"blend", make}};
}

Tactics scatter_tactics(const Request& request) {
  const auto make = [request] {
    plan::Group group = request.group;
    Chain chain(request.toolbox, group);
    chain.add_epilogue(group, chain.inputs[0]);

    const ir::Op& anchor = *group.anchor;
    const op::Combine combine = anchor.is<op::ScatterNd>()
                                    ? anchor.as<op::ScatterNd>()->combine
                                    : anchor.as<op::ScatterElements>()->combine;
    const Operand& updates = group.inputs[2];
    const Picking picking = picking_of(anchor, group.output(), group.inputs[1], updates.shape);
    const Indexing indexing = rows_and_columns(picking, updates);
    group.outputs = {picking.data};
    Source source("scatter.cu", group, indexing, 1);
    source.input("Updates", 2, updates, indexing, 1).spans(request.group.output());
    define_indices(source, picking, indexing);
    constexpr std::array kFunctions = {"fn_add", "fn_add", "fn_mul", "fn_min", "fn_max"};
    source.macro("COMBINE", kFunctions.at(static_cast<size_t>(combine)));
    source.flag("REPLACE", combine == op::Combine::Replace);
    chain.add(generate(request.toolbox, source, Grid::covering(ir::product(updates.shape))),
              chain.inputs, {chain.output});
    return std::move(chain).seal();
  };
  return {{"scatter", make}};
}

Tactics check_tactics(const Request& request) {
  const auto make = [request] {
    const plan::Group& group = request.group;
    Source source("check.cu", group, {{}}, 1);
    source.input("Holds", 0, group.inputs[0], {{}}, 1).input("A", 1, group.inputs[1], {{}}, 1);
    source.input("B", 2, group.inputs[2], {{}}, 1).reports(group.anchored<op::Check>()->message);
    return generate(request.toolbox, source, {1, 1});
  };
  return {{"check", make}};
}

Tactics roi_align_tactics(const Request& request) {
  const auto make = [request] {
    const plan::Group& group = request.group;
    const auto& align = *group.anchored<op::RoiAlign>();
    const Operand& x = group.inputs[0];
    const Indexing pixels = {{0}, {2}, {3}, {1}};
    const int width = width_for(x.dtype, x.shape[1]);
    Source source("roi_align.cu", group, pixels, width);
    source.input("X", 0, x, pixels, width).input("Boxes", 1, group.inputs[1], {{0}, {1}}, 1);
    source.input("Images", 2, group.inputs[2], {{0}}, 1).checks_indices();
    source.size("IMAGES", x.shape[0])
        .size("CHANNELS", x.shape[1])
        .size("BOXES", group.output().shape[0]);
    source.size("IN_H", x.shape[2])
        .size("IN_W", x.shape[3])
        .size("OUT_H", align.height)
        .size("OUT_W", align.width);
    source.real("SCALE", align.scale).constant("SAMPLING_RATIO", align.sampling_ratio);
    source.flag("HALF_PIXEL", align.half_pixel).flag("MAXIMUM", align.maximum);
    return generate(request.toolbox, source,
                    Grid::covering(ir::product(group.output().shape) / width));
  };
  return {{"roi_align", make}};
}

}  // namespace conrod::cuda
