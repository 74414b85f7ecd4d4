#include <numeric>

#include "lower/registry.h"
#include "lower/sequence.h"

namespace conrod::lower {
namespace {

/// A stable sort: the values, and where each came from.
Exprs sorted(Expr keys) { return add(*keys.builder, op::TopK{0, keys.dim(0), false}, {keys}); }

/// Undoes a sort.
Expr put_back(Expr values, Expr sources) {
  return values.apply(op::ScatterElements{0}, {sources, values});
}

/// Whether each of the sorted `values` differs from the one before.
Expr starts_group(Expr values) {
  const Expr places = positions(values, 0);
  return equal(places, 0) | ~equal(values, gather(values, 0, maximum(places - 1, 0)));
}

/// For each key as it was before the sort, the number of distinct keys below it.
Expr group_numbers(Expr values, Expr sources) {
  return put_back(cast(starts_group(values), DType::Int64).apply(op::Accumulate{0}) - 1, sources);
}

/// For each row of a matrix, the number of distinct rows that sort before it.
template <class T>
Tensor rank_rows(const Tensor& matrix) {
  const int64_t width = matrix.shape()[1];
  const auto before = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(matrix.values<T>().subspan(a * width, width),
                                                matrix.values<T>().subspan(b * width, width));
  };
  Shape order(matrix.shape()[0]);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, before);
  Shape ranks(order.size(), 0);
  for (size_t i = 1; i < order.size(); ++i) {
    ranks[order[i]] = ranks[order[i - 1]] + (before(order[i - 1], order[i]) ? 1 : 0);
  }
  return Tensor::of({std::ssize(ranks)}, ranks);
}

/// A number for each slice of `x` along `axis`, which sorts as the slices do.
Expr keys_of(Expr x, int axis) {
  const Expr rows = merge_axes(move_axis(x, axis, 0), 1, x.rank());
  if (x.dtype() != DType::String && rows.dim(1) == 1) return flatten(rows);
  const auto work = [](const Data& inputs, const ir::Binding&) -> Data {
    const Tensor& matrix = as_tensor(inputs[0]);
    if (matrix.dtype() == DType::String) return {rank_rows<std::string>(matrix)};
    return {rank_rows<int64_t>(matrix)};
  };
  Expr exact = rows;
  if (is_float(x.dtype()) || x.dtype() == DType::UInt64) {
    // Each element's place among them all is an Int64 that sorts as it does.
    const Exprs order = sorted(flatten(rows));
    exact = reshape(group_numbers(order[0], order[1]), rows.shape());
  } else if (x.dtype() != DType::String) {
    exact = cast(rows, DType::Int64);
  }
  return host(*x.builder, "rank rows", {exact}, {{DType::Int64, {rows.dim(0)}}}, work)[0];
}

Exprs unique(Call& call) {
  const Expr x = call.has("axis") ? call.input(0) : flatten(call.input(0));
  const int axis = call.axis(x.rank(), 0);
  const Exprs order = sorted(keys_of(x, axis));
  Expr firsts = gather(order[1], 0, flatten(non_zero(starts_group(order[0]))));
  Expr groups = group_numbers(order[0], order[1]);
  if (!call.flag("sorted", true)) {
    const Exprs by_place = sorted(firsts);
    firsts = by_place[0];
    groups = gather(put_back(positions(firsts, 0), by_place[1]), 0, groups);
  }
  const Expr counts = broadcast_to(groups.like(0), firsts.shape())
                          .apply(op::ScatterElements{0, op::Combine::Add},
                                 {groups, broadcast_to(groups.like(1), groups.shape())});
  return {gather(x, axis, firsts), firsts, groups, counts};
}

}  // namespace

Operators unique_operators() {
  return {{"Unique", unique, "Strings and whole slices are ranked on the host"}};
}

}  // namespace conrod::lower
