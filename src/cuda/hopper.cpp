#include "cuda/hopper.h"

#include <algorithm>
#include <map>

#include "cuda/fold.h"
#include "cuda/formula.h"
#include "cuda/product.h"
#include "cuda/volume.h"

namespace conrod::cuda {
namespace {

namespace op = ir::op;
using plan::Operand;

std::optional<Product> conv_as_product(const plan::Group& original) {
  if (original.anchored<op::Conv>()->groups != 1) return std::nullopt;
  const plan::Group group = as_volume(original);
  return Product{group.inputs[0],
                 group.inputs[1],
                 group.anchored<op::Conv>()->window,
                 spatial(group.output().shape),
                 group,
                 {{0, 2, 3, 4}, {1}}};
}

/// The rows of A become pixels. Its leading axes may be at most four, as they lie.
std::optional<Product> matmul_as_product(const plan::Group& group) {
  const Operand& a = group.inputs[0];
  const Operand& b = group.inputs[1];
  const int rank = group.output().rank();
  if (extent(b.shape, plan::row_major(b.rank() - 2)) != 1 || a.rank() > 5) return std::nullopt;
  Operand x = a;
  x.shape.insert(x.shape.begin(), 5 - a.rank(), 1);
  x.strides.insert(x.strides.begin(), 5 - a.rank(), 0);
  for (ir::Dims* dims : {&x.shape, &x.strides})
    std::rotate(dims->begin() + 1, dims->end() - 1, dims->end());
  Operand weights = b;
  weights.shape = {b.shape.back(), b.shape.end()[-2], 1, 1, 1};
  weights.strides = {b.strides.back(), b.strides.end()[-2], 0, 0, 0};
  return Product{x,
                 weights,
                 ir::Window::plain({1, 1, 1}),
                 spatial(x.shape),
                 group,
                 {plan::row_major(rank - 1), {rank - 1}}};
}

/// Whether the copy engine can read it where it is.
bool is_ready(const Operand& x, DType dtype) {
  const std::optional<ir::Dim> pitch = x.pixel_pitch();
  return x.dtype == dtype && x.alignment >= 16 && !x.constant && pitch && pitch->is_multiple_of(8);
}

/// A product, and the fold that it follows from.
struct Route {
  std::optional<Fold> fold;
  Product product;
};

/// The likely best first.
std::vector<Route> routes_of(const Request& request, const Product& product, DType dtype) {
  constexpr double kFoldedBytesPerCycle = 900;
  // Estimates must not count the bias, which costs no loads.
  Product unbiased = product;
  take_bias(unbiased.group, unbiased.results[1]);
  if (is_ready(product.x, dtype) && product.is_addressable()) return {{std::nullopt, unbiased}};

  const Gpu& gpu = request.toolbox.gpu;
  std::multimap<double, Route> ranked;
  for (const Fold& fold : possible_folds(product)) {
    Product result = folded(unbiased, fold, dtype);
    if (!result.is_addressable()) continue;
    const auto bytes = static_cast<double>(2 * request.likely(ir::product(result.x.shape)));
    for (const Tiling& best : promising_tilings(result, request.typical, gpu, 1)) {
      ranked.emplace(estimate(result, best, request.typical, gpu) + bytes / kFoldedBytesPerCycle,
                     Route{fold, result});
    }
  }
  std::vector<Route> routes;
  for (auto& [cycles, route] : ranked) routes.push_back(std::move(route));
  routes.resize(std::min<size_t>(routes.size(), 4));
  return routes;
}

/// One tiling each for sizes like the typical ones, and for far smaller and larger ones.
std::vector<Tiling> tilings_for_any_size(const Request& request, const Product& product) {
  constexpr int64_t kFar = 12;
  ir::Symbols symbols;
  product.rows(false).collect_symbols(symbols);
  std::vector<Tiling> tilings;
  for (const auto& [times, over] : {std::pair<int64_t, int64_t>(1, 1), {kFar, 1}, {1, kFar}}) {
    ir::Binding binding = request.typical;
    if (!symbols.empty())
      binding[*symbols.begin()] = std::max<int64_t>(1, binding[*symbols.begin()] * times / over);
    for (const Tiling& best : promising_tilings(product, binding, request.toolbox.gpu, 1)) {
      if (std::ranges::count(tilings, best) == 0) tilings.push_back(best);
    }
  }
  return tilings;
}

}  // namespace

Tactics hopper_tactics(const Request& request) {
  constexpr size_t kMostTactics = 10;
  const plan::Group& group = request.group;
  const DType dtype = request.toolbox.stored(group.inputs[1].dtype);
  if (!request.toolbox.gpu.is_hopper() || !is_half(dtype) || !group.inputs[1].constant) return {};
  const std::optional<Product> product =
      group.anchored<op::Conv>() != nullptr ? conv_as_product(group) : matmul_as_product(group);
  if (!product || !ir::is_static(product->weights.shape) || !product->x.shape[1].is_constant() ||
      ir::product(product->weights.shape) == 0 || ir::product(product->x.shape) == 0) {
    return {};
  }

  Tactics tactics;
  const auto offer = [&](const Route& route, const std::vector<Tiling>& tilings) {
    if (tilings.empty()) return;
    const auto make = [request, product, fold = route.fold, tilings, dtype] {
      Chain chain(request.toolbox, request.group);
      add_product(chain, request.toolbox,
                  fold ? add_fold(chain, request.toolbox, *product, *fold, dtype) : *product,
                  tilings);
      return std::move(chain).seal();
    };
    tactics.push_back({fmt::format("{}wgmma {}", route.fold ? to_string(*route.fold) + ", " : "",
                                   join(tilings, " or ")),
                       make});
  };
  const std::vector<Route> routes = routes_of(request, *product, dtype);
  for (const Route& route : routes) {
    if (!request.is_timed()) {
      offer(route, tilings_for_any_size(request, route.product));
      break;
    }
    const size_t count = routes.size() > 1 ? 4 : kMostTactics;
    for (const Tiling& tiling :
         promising_tilings(route.product, request.typical, request.toolbox.gpu, count))
      offer(route, {tiling});
  }
  return tactics;
}

}  // namespace conrod::cuda
