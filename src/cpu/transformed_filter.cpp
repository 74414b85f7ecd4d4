#include "cpu/transformed_filter.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/report.h"
#include "cpu/contraction.h"
#include "cpu/geometry.h"

namespace conrod::cpu {
namespace {

std::vector<int> joined(std::vector<int> first, const std::vector<int>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

bool TransformedFilter::serves(const Problem& typical) {
  constexpr int64_t kLeastColumns = 8;
  const ir::op::Conv& conv = conv_of(typical);
  const plan::Operand& weights = typical.group.inputs[1];
  return Geometry::serves(conv.window) && conv.groups == 1 && is_packable(weights) &&
         weights.shape[0].value() >= kLeastColumns && weights.shape[1] != 0;
}

int64_t TransformedFilter::least_large_size(const ir::Graph& graph) {
  constexpr double kMostAddedFloats = 512.0 * (1 << 20) / sizeof(float);
  std::map<int64_t, double> added_by_size;
  ir::any_node(graph, [&](const ir::Node& node) {
    const auto* conv = node.op.as<ir::op::Conv>();
    if (conv == nullptr || conv->groups > 1 || !ir::is_static(node.inputs[1].shape())) return false;
    const int64_t size = ir::product(node.inputs[1].shape()).value();
    // A transform at most doubles the taps along an axis.
    const auto axes = std::ranges::count_if(conv->window.size, [](int64_t n) { return n > 1; });
    added_by_size[size] += static_cast<double>(size) * (std::exp2(axes) - 1);
    return false;
  });
  for (double total = 0; const auto& [size, added] : added_by_size) {
    total += added;
    if (total > kMostAddedFloats) return size;
  }
  return INT64_MAX;
}

TransformedFilter::TransformedFilter(const Problem& problem, const std::vector<int>& kept,
                                     const std::vector<int>& transformed, Matrix filter,
                                     Matrix unfilter)
    : view_(as_filter(problem.inputs[1])),
      order_(view_.shape, {view_.strides, dense_strides(view_.shape)}, joined(kept, transformed)),
      filter_(std::move(filter)),
      unfilter_(std::move(unfilter)),
      kept_(order_.count() / taps()),
      packing_(Packing(problem.machine, std::ssize(filter_) * kept_, view_.shape[0])
                   .shared_by(problem.machine.threads())) {}

void TransformedFilter::for_rows(int64_t strip, FunctionRef<void(const Row&)> visit) const {
  const int64_t first = packing_.first_column(strip);
  const int64_t end = first + packing_.padded_width(strip);
  for (int64_t column = first; column < end; column += packing_.panel_width()) {
    for (int64_t position = 0; position < kept_; ++position) {
      visit({column, std::min(packing_.panel_width(), end - column), position});
    }
  }
}

Tensor TransformedFilter::pack(Machine& machine, const float* weights) const {
  // The transform is itself a product, of its matrix with the taps of each kept position.
  std::vector<const float*> starts;
  for (const auto& row : filter_) starts.push_back(row.data());
  const std::vector<int64_t> offsets = offsets_of({{taps()}, {{1}}, {0}});
  const Packing plain = packing_.with_depth(order_.count());
  Tensor packed(DType::Float32, {packing_.size()});
  machine.for_each(
      packing_.strips(), static_cast<double>(packing_.size()), [&](int64_t strip, int) {
        const Tensor panels(DType::Float32, {plain.depth(), plain.padded_width(strip)});
        plain.pack(weights + plain.first_column(strip) * view_.strides[0], order_, view_.strides[0],
                   strip, panels.data<float>());
        const float* from = panels.data<float>();
        for_rows(strip, [&](const Row& row) {
          float* to =
              packed.data<float>() + row.column * packing_.depth() + row.position * row.width;
          machine.product.multiply({starts.data(),
                                    std::ssize(starts),
                                    0,
                                    offsets.data(),
                                    taps(),
                                    from,
                                    row.width,
                                    {to, kept_ * row.width}});
          from += taps() * row.width;
        });
      });
  return packed;
}

std::vector<float> TransformedFilter::unpack(const float* packed) const {
  std::vector<float> dense(round_up(packing_.columns(), simd::kMaxLanes) * order_.count());
  for (int64_t pair = 0; pair < std::ssize(unfilter_) * taps(); ++pair) {
    const int64_t term = pair / taps();
    const int64_t tap = pair % taps();
    const float factor = unfilter_[term][tap];
    for (int64_t strip = 0; factor != 0 && strip < packing_.strips(); ++strip) {
      for_rows(strip, [&](const Row& row) {
        const float* from =
            packed + row.column * packing_.depth() + (term * kept_ + row.position) * row.width;
        float* to =
            &dense[row.column * order_.count() + order_.offset(row.position * taps() + tap, 1)];
        for (int64_t i = 0; i < row.width; ++i) to[i * order_.count()] += factor * from[i];
      });
    }
  }
  return dense;
}

TransformingJob::TransformingJob(const Problem& problem, const TransformedFilter& filter)
    : Job(problem),
      packing_(filter.packing()),
      packed_(problem.packed),
      filter_(filter),
      group_(problem.group),
      binding_(problem.binding) {}

void TransformingJob::compute(const plan::Arguments& arguments) const {
  if (convolve(arguments)) return;
  // The transforms spread an infinity or a NaN over its whole tile, so the reference takes over.
  trace(fmt::format("{} met values that are not finite, and runs again", summary(group_)));
  std::vector<float> weights = filter_.unpack(packed_);
  plan::Group group = group_;
  group.inputs[1].strides = ir::dense_strides(group.inputs[1].shape);
  std::vector<void*> inputs = arguments.inputs;
  inputs[1] = weights.data();
  plan::evaluate(group, binding_, inputs, arguments.outputs);
}

}  // namespace conrod::cpu
