// Operations that work along axes.
#include <algorithm>

#include "base/arithmetic.h"
#include "cuda/chain.h"
#include "cuda/rows.h"
#include "cuda/tactics.h"

namespace conrod::cuda {
namespace {

namespace op = ir::op;
using plan::Operand;

constexpr int kThreads = 256;

/// The threads to put on a row of `vectors`: a warp, or a block if the rows are long or few.
int lanes_for(const Request& request, int64_t rows, int64_t vectors) {
  const bool few = rows < int64_t{8} * request.toolbox.gpu.multiprocessors;
  const int64_t most = few ? 1024 : vectors > 256 ? 256 : 32;
  return static_cast<int>(
      power_of_two_within(few && vectors <= 256 ? vectors : ceil_div(vectors, 4), most));
}

/// One launch of a reduction. With several `layers`, the output has them as a further first axis.
std::unique_ptr<plan::Kernel> make_reduce(const Request& request, int layers) {
  const plan::Group& group = request.group;
  const auto& reduce = *group.anchored<op::Reduce>();
  const Operand& x = group.inputs[0];
  const Indexing along = rows_along(x, reduce.axes);
  const ir::Dim kept = extent(x.shape, along[0]);
  const ir::Dim reduced = extent(x.shape, along[1]);
  const int64_t each = ceil_div(request.likely(reduced), layers);
  Indexing results = {{}, along[0]};
  if (const int extra = group.output().rank() - x.rank(); extra != 0) {
    // Partial results have one axis more than their input; the sum of them has one fewer.
    for (int& axis : results[1]) axis += extra;
    if (extra > 0) results[0] = {0};
  }

  ir::Axes order = memory_order(x);
  std::erase_if(order, [&](int axis) { return x.shape[axis] == 1; });
  const bool across = !order.empty() && std::ranges::count(reduce.axes, order.back()) == 0;
  const int step = width_for(x.dtype, across ? kept : reduced);
  Source source(across ? "reduce_across.cu" : "reduce_along.cu", group, results, across ? step : 1);
  source.input("X", 0, x, across ? Indexing{along[1], along[0]} : along, step);
  source.size("KEPT", kept)
      .size("REDUCED", reduced)
      .constant("KIND", static_cast<int>(reduce.kind));
  Grid grid;
  if (across) {
    // Neighbouring threads must cover a 32-byte sector; beyond that, more blocks are better.
    const int64_t vectors = request.likely(kept) / step;
    const int64_t wanted = vectors * layers / request.toolbox.gpu.multiprocessors;
    const int64_t fewest = kThreads / power_of_two_within(ceil_div(each, 2), kThreads);
    const int64_t span = std::max(
        fewest, power_of_two_within(std::min(vectors, std::max<int64_t>(wanted / 2, 2)), 32));
    source.constant("SPAN", span);
    grid = {ir::divide_up(kept / step, span), kThreads};
  } else {
    source.constant("STEP", step);
    grid = row_grid(source, kept, lanes_for(request, request.likely(kept) * layers, each / step));
  }
  grid.layers = layers;
  return generate(request.toolbox, source, grid);
}

/// Partial results from many blocks, and then their total.
std::unique_ptr<plan::Kernel> make_split_reduce(const Request& request, int layers) {
  const plan::Group& group = request.group;
  const Operand& x = group.inputs[0];
  Chain chain(request.toolbox, group);
  ir::Dims shape = group.output().shape;
  shape.insert(shape.begin(), layers);
  ir::Axes order = {0};
  for (const int axis : memory_order(x)) order.push_back(axis + 1);
  const DType dtype = is_half(x.dtype) ? DType::Float32 : x.dtype;
  const Wire partial = chain.scratch(dtype, shape, order);

  const plan::Group first{
      group.anchor, {x}, 1, {{{plan::Formula::Step::Kind::Anchor, dtype}}}, {partial.operand}};
  chain.add(make_reduce({request.toolbox, first, request.typical}, layers), {chain.inputs[0]},
            {partial});

  op::Reduce total = *group.anchored<op::Reduce>();
  if (total.kind == op::Reduce::Kind::Mean) total.kind = op::Reduce::Kind::Sum;
  total.axes = {0};
  chain.inputs[0] = partial;
  plan::Group second = chain.rewired(group);
  second.anchor = total;
  chain.add(make_reduce({request.toolbox, second, request.typical}, 1), chain.inputs,
            {chain.output});
  return std::move(chain).seal();
}

std::unique_ptr<plan::Kernel> make_normalise(const Request& request, const Indexing& indexing,
                                             int width, int lanes) {
  constexpr int64_t kMostCachedBytes = 256;
  const plan::Group& group = request.group;
  const Operand& x = group.inputs[0];
  const auto* norm = group.anchored<op::Norm>();
  const ir::Dim chunks = ir::divide_up(extent(x.shape, indexing[1]), int64_t{width} * lanes);
  const int64_t most =
      kMostCachedBytes / (lanes > 256 ? 4 : 1) / (width * std::max<int64_t>(2, size_of(x.dtype)));
  Source source("normalise.cu", group, indexing, width);
  define_rows(source, x, indexing, width);
  source.constant("CHUNKS", chunks.is_constant() && chunks.value() <= std::min<int64_t>(most, 16)
                                ? chunks.value()
                                : 0);
  source.constant("KIND", norm != nullptr ? (norm->centre ? 2 : 3)
                                          : (group.anchored<op::Softmax>()->log ? 1 : 0));
  source.real("EPSILON", norm != nullptr ? norm->epsilon : 0);
  const Grid grid = row_grid(source, extent(x.shape, indexing[0]), lanes);
  return generate(request.toolbox, source, grid);
}

}  // namespace

Tactics reduce_tactics(const Request& request) {
  constexpr int64_t kLeastPerLayer = 256;
  const Operand& x = request.group.inputs[0];
  const int64_t reduced =
      request.likely(extent(x.shape, request.group.anchored<op::Reduce>()->axes));
  const int64_t kept = request.likely(ir::product(request.group.output().shape));
  const int64_t blocks = int64_t{4} * request.toolbox.gpu.multiprocessors;
  const auto layers = static_cast<int>(
      std::min(reduced / kLeastPerLayer, blocks / std::max<int64_t>(1, kept / 64)));
  Tactics tactics = {{"reduce", [request] { return make_reduce(request, 1); }}};
  if (layers >= 4 && is_float(x.dtype)) {
    tactics.insert(tactics.begin(), {fmt::format("reduce in {} parts", layers), [request, layers] {
                                       return make_split_reduce(request, layers);
                                     }});
  }
  return tactics;
}

Tactics normalise_tactics(const Request& request) {
  const plan::Group& group = request.group;
  const Operand& x = group.inputs[0];
  const auto* norm = group.anchored<op::Norm>();
  const Indexing indexing =
      rows_along(x, norm != nullptr ? norm->axes : ir::Axes{group.anchored<op::Softmax>()->axis});
  const ir::Dim columns = extent(x.shape, indexing[1]);
  const int width = width_for(x.dtype, columns);
  const int64_t vectors = request.likely(columns) / width;
  std::vector<int> choices = {
      lanes_for(request, request.likely(extent(x.shape, indexing[0])), vectors)};
  if (vectors > 32) choices.push_back(choices[0] == 32 ? 128 : vectors > 512 ? choices[0] / 2 : 32);
  Tactics tactics;
  for (const int lanes : choices) {
    tactics.push_back({fmt::format("rows of {} threads", lanes),
                       [=] { return make_normalise(request, indexing, width, lanes); }});
  }
  return tactics;
}

Tactics arg_reduce_tactics(const Request& request) {
  const auto make = [request] {
    const auto& reduce = *request.group.anchored<op::ArgReduce>();
    const Operand& x = request.group.inputs[0];
    const Indexing indexing = rows_along(x, {reduce.axis});
    const ir::Dim rows = extent(x.shape, indexing[0]);
    Source source("arg_reduce.cu", request.group, {indexing[0]}, 1);
    define_rows(source, x, indexing, 1);
    source.flag("LARGEST", reduce.largest).flag("LAST", reduce.last);
    const Grid grid =
        row_grid(source, rows,
                 lanes_for(request, request.likely(rows), request.likely(x.shape[reduce.axis])));
    return generate(request.toolbox, source, grid);
  };
  return {{"arg_reduce", make}};
}

Tactics accumulate_tactics(const Request& request) {
  const auto make = [request] {
    const auto& accumulate = *request.group.anchored<op::Accumulate>();
    const Operand& x = request.group.inputs[0];
    const Indexing indexing = rows_along(x, {accumulate.axis});
    Source source("accumulate.cu", request.group, indexing, 1);
    define_rows(source, x, indexing, 1);
    source.flag("PRODUCT", accumulate.product).flag("REVERSE", accumulate.reverse);
    source.flag("EXCLUSIVE", accumulate.exclusive);
    const ir::Dim& length = x.shape[accumulate.axis];
    const int64_t lanes =
        power_of_two_within(length.bounds().high / 8, length.is_constant() ? 1024 : kThreads);
    const Grid grid = row_grid(source, extent(x.shape, indexing[0]), static_cast<int>(lanes));
    return generate(request.toolbox, source, grid);
  };
  return {{"accumulate", make}};
}

}  // namespace conrod::cuda
