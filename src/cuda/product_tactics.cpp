// The routes by which a convolution or a matrix product reaches our tensor-core kernels.
#include <algorithm>
#include <map>

#include "cuda/fold.h"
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

bool suits_hopper(const Product& product, const Gpu& gpu) {
  return gpu.is_hopper() && product.is_addressable();
}

Tilings tilings_of(const Product& product, const ir::Binding& binding, const Gpu& gpu,
                   size_t count) {
  return (suits_hopper(product, gpu) ? hopper_tilings : warp_tilings)(product, binding, gpu, count);
}

/// Whether a kernel can read the input where it is, 16 bytes at a time.
bool is_ready(const Product& product, DType dtype, const Gpu& gpu) {
  const Operand& x = product.x;
  const int64_t piece = 16 / size_of(dtype);
  const std::optional<ir::Dim> pitch = x.pixel_pitch();
  return x.dtype == dtype && x.alignment >= 16 && !x.constant && pitch &&
         pitch->is_multiple_of(piece) &&
         x.shape[1].is_multiple_of(suits_hopper(product, gpu) ? piece / 8 : piece);
}

/// A product, and the fold that it follows from.
struct Route {
  std::optional<Fold> fold;
  Product product;
};

/// The likely best first.
std::vector<Route> routes_of(const Request& request, const Product& product, DType dtype) {
  constexpr double kFoldedBytesPerCycle = 900;
  const Gpu& gpu = request.toolbox.gpu;
  if (is_ready(product, dtype, gpu)) return {{std::nullopt, product}};

  std::multimap<double, Route> ranked;
  for (const Fold& fold : possible_folds(product)) {
    Product result = folded(product, fold, dtype);
    const int64_t bytes = size_of(dtype) * request.likely(ir::product(result.x.shape));
    for (const auto& best : tilings_of(result, request.typical, gpu, 1)) {
      ranked.emplace(
          best->cycles(result, request.typical) + static_cast<double>(bytes) / kFoldedBytesPerCycle,
          Route{fold, result});
    }
  }
  std::vector<Route> routes;
  for (auto& [cycles, route] : ranked) routes.push_back(std::move(route));
  routes.resize(std::min<size_t>(routes.size(), request.is_thorough() ? 8 : 4));
  return routes;
}

/// One tiling each for sizes like the typical ones, and for smaller and larger ones.
Tilings tilings_for_any_size(const Request& request, const Product& product) {
  Tilings tilings;
  for (const ir::Binding& binding : request.sizes_to_serve(product.rows(false))) {
    for (const auto& best : tilings_of(product, binding, request.toolbox.gpu, 1)) {
      const auto is_close = [&](const auto& other) {
        return other->cycles(product, binding) < kClearGain * best->cycles(product, binding);
      };
      if (std::ranges::none_of(tilings, is_close)) tilings.push_back(best);
    }
  }
  return tilings;
}

}  // namespace

Tactics tensor_core_tactics(const Request& request) {
  const plan::Group& group = request.group;
  const DType dtype = request.toolbox.stored(
      group.inputs[0].dtype == DType::UInt8 ? DType::UInt8 : group.inputs[1].dtype);
  const bool of_bytes = dtype == DType::UInt8 && group.inputs[1].dtype == DType::Int8;
  if (!(of_bytes || request.toolbox.gpu.multiplies(dtype)) || !group.inputs[1].constant) return {};
  std::optional<Product> product =
      group.anchored<op::Conv>() != nullptr ? conv_as_product(group) : matmul_as_product(group);
  if (!product || !ir::is_static(product->weights.shape) || !product->x.shape[1].is_constant() ||
      ir::product(product->weights.shape) == 0 || ir::product(product->x.shape) == 0) {
    return {};
  }
  product->take_columns(dtype);

  Tactics tactics;
  const auto offer = [&](const Route& route, const Tilings& tilings) {
    if (tilings.empty()) return;
    const auto make = [request, product, fold = route.fold, tilings, dtype] {
      Chain chain(request.toolbox, request.group);
      add_product(chain, request.toolbox,
                  fold ? add_fold(chain, request.toolbox, *product, *fold, dtype) : *product,
                  tilings);
      return std::move(chain).seal();
    };
    tactics.push_back({(route.fold ? to_string(*route.fold) + ", " : "") +
                           join(tilings, " or ", std::mem_fn(&Tiling::name)),
                       make});
  };
  const std::vector<Route> routes = routes_of(request, *product, dtype);
  const Gpu& gpu = request.toolbox.gpu;
  const size_t for_one_route = gpu.is_hopper() ? 10 : 5;
  const size_t for_each_of_several = gpu.is_hopper() ? 4 : 2;
  const size_t usual = routes.size() > 1 ? for_each_of_several : for_one_route;
  for (const Route& route : routes) {
    if (!request.is_timed()) {
      offer(route, tilings_for_any_size(request, route.product));
      break;
    }
    const size_t count = request.is_thorough() ? 3 * usual : usual;
    for (const auto& tiling : tilings_of(route.product, request.typical, gpu, count))
      offer(route, {tiling});
  }
  return tactics;
}

}  // namespace conrod::cuda
