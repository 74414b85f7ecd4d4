// Winograd convolution for windows of 3x3, 3x1x1 and 3x3x3. A task transforms a block of tiles,
// multiplies them point by point and transforms the products back, all within the cache.
#include <algorithm>

#include "cpu/geometry.h"
#include "cpu/packing.h"
#include "cpu/program.h"
#include "cpu/scheme.h"

namespace conrod::cpu {
namespace {

const ir::Window& window_of(const Problem& problem) {
  return problem.group.anchored<ir::op::Conv>()->window;
}

/// The transformed filter: for each strip of output channels, one matrix for each point.
struct Filter {
  const Scheme& depth;
  /// In height and in width.
  const Scheme& plane;
  View view;
  Packing packing;

  Filter(const Problem& problem, int depth_side, int plane_side)
      : depth(Scheme::with_side(depth_side)),
        plane(Scheme::with_side(plane_side)),
        view(as_filter(problem.inputs[1])),
        packing(problem.machine, view.shape[1], view.shape[0]) {}

  int64_t plane_points() const { return int64_t{plane.points()} * plane.points(); }
  int64_t points() const { return depth.points() * plane_points(); }
  int64_t taps() const { return view.shape[2] * view.shape[3] * view.shape[4]; }
  int64_t size() const { return checked_mul(points(), packing.size()); }
  int64_t point_step(int64_t strip) const { return packing.depth() * packing.padded_width(strip); }
  int64_t offset(int64_t strip) const { return points() * packing.offset(strip); }

  Scheme::Matrix on_all_axes(Scheme::Matrix Scheme::*matrix) const {
    return nested(depth.*matrix, nested(plane.*matrix, plane.*matrix));
  }

  /// Calls `visit` with the first column of each of a strip's panels, and its padded width.
  void for_panels(int64_t strip, FunctionRef<void(int64_t, int64_t)> visit) const {
    const int64_t width = packing.padded_width(strip);
    for (int64_t column = 0; column < width; column += packing.panel_width()) {
      visit(column, std::min(packing.panel_width(), width - column));
    }
  }

  /// The transform is itself a product, of its matrix with each input channel's taps.
  Tensor transform(Machine& machine, const float* weights) const {
    const Scheme::Matrix matrix = on_all_axes(&Scheme::filter);
    std::vector<const float*> starts;
    for (const auto& row : matrix) starts.push_back(row.data());
    const std::vector<int64_t> offsets = offsets_of({{taps()}, {{1}}, {0}});
    const Loops order(view.shape, {view.strides}, axis_range(1, view.rank()));
    const Packing plain(machine, order.count(), packing.columns());
    Tensor result(DType::Float32, {size()});
    machine.for_each(packing.strips(), static_cast<double>(size()), [&](int64_t strip, int) {
      std::vector<float> panels(plain.depth() * plain.padded_width(strip));
      plain.pack(weights, order, view.strides[0], strip, panels.data());
      for_panels(strip, [&](int64_t column, int64_t width) {
        for (int64_t channel = 0; channel < packing.depth(); ++channel) {
          const int64_t at = column * packing.depth() + channel * width;
          machine.product.multiply(
              {starts.data(),
               points(),
               0,
               offsets.data(),
               taps(),
               &panels[at * taps()],
               width,
               {result.data<float>() + offset(strip) + at, point_step(strip)}});
        }
      });
    });
    return result;
  }

  /// The dense filter that was transformed, to within rounding.
  std::vector<float> recover(const float* transformed) const {
    const Scheme::Matrix matrix = on_all_axes(&Scheme::unfilter);
    const int64_t channels = packing.depth();
    std::vector<float> dense(round_up(packing.columns(), simd::kMaxLanes) * channels * taps());
    for (int64_t strip = 0; strip < packing.strips(); ++strip) {
      for (int64_t pair = 0; pair < taps() * points(); ++pair) {
        const int64_t tap = pair / points();
        const float factor = matrix[tap][pair % points()];
        if (factor == 0) continue;
        const float* from = transformed + offset(strip) + pair % points() * point_step(strip);
        for_panels(strip, [&](int64_t column, int64_t width) {
          float* to = &dense[(packing.first_column(strip) + column) * channels * taps() + tap];
          for (int64_t i = 0; i < channels * width; ++i) {
            to[(i % width * channels + i / width) * taps()] += factor * *from++;
          }
        });
      }
    }
    return dense;
  }
};

/// The number of tiles along batch, depth, height and width.
std::array<int64_t, 4> count_tiles(const Geometry& geometry, const Filter& filter) {
  const auto& [batch, depth, height, width] = geometry.axes;
  return {batch.out, ceil_div(depth.out, filter.depth.side()),
          ceil_div(height.out, filter.plane.side()), ceil_div(width.out, filter.plane.side())};
}

int64_t total(const std::array<int64_t, 4>& tiles) {
  return tiles[0] * tiles[1] * tiles[2] * tiles[3];
}

/// The cycles that one point of one tile takes to transform, for `channels` channels.
double transform_cycles(const Machine& machine, const Filter& filter, int64_t channels) {
  const double per_vector = 2.5 + 0.75 * filter.depth.side();
  const double per_call = 60.0 / static_cast<double>(filter.plane_points());
  return per_vector * static_cast<double>(ceil_div(channels, machine.lanes())) + per_call;
}

double estimate_cycles(const Machine& machine, const Filter& filter, int64_t tiles) {
  const Packing& packing = filter.packing;
  const int64_t rows = tiles * filter.points();
  const double transforms = transform_cycles(machine, filter, packing.depth()) +
                            transform_cycles(machine, filter, packing.columns());
  return with_streaming(1.1 * packing.cycles(rows), filter.size()) +
         static_cast<double>(rows) * transforms;
}

class WinogradJob : public Job {
 public:
  WinogradJob(const Problem& problem, const Filter& filter)
      : Job(problem),
        group_(problem.group),
        binding_(problem.binding),
        filter_(filter),
        transformed_(problem.packed),
        geometry_(problem, window_of(problem)),
        epilogue_(problem, 1, geometry_.pixels()),
        tiles_(count_tiles(geometry_, filter)),
        pitch_(round_up(geometry_.channels, simd::kMaxLanes)) {
    cut_work();
    // The extra line keeps the points of a tile out of one cache set.
    input_point_step_ = (blocks_.largest() * pitch_) | simd::kMaxLanes;
    product_point_step_ = (blocks_.largest() * simd::kMaxPanel) | simd::kMaxLanes;
    inputs_ = workspace_.add<float>(filter.plane_points() * input_point_step_, machine_.threads());
    products_ =
        workspace_.add<float>(filter.plane_points() * product_point_step_, machine_.threads());
  }

 private:
  static constexpr int64_t kMostTiles = 120;

  /// The first output of a tile on each axis.
  using Corner = std::array<int64_t, 4>;

  /// Threads share the tiles if there are enough, and otherwise the output channels too.
  void cut_work() {
    constexpr int64_t kCachedFloats = 128 << 10;
    const int64_t tile_floats = filter_.plane_points() * (pitch_ + simd::kMaxPanel);
    const int64_t most = std::clamp<int64_t>(kCachedFloats / tile_floats / 6 * 6, 30, kMostTiles);
    const int64_t strips = filter_.packing.strips();
    double best = std::numeric_limits<double>::infinity();
    for (int64_t count = 1; count <= std::min<int64_t>(strips, machine_.threads()); ++count) {
      constexpr double kStreamingTiles = 12;  // fetching the filter costs about as much as these
      const Cut bands = {strips, count};
      const Cut blocks =
          balanced_cut(total(tiles_), most, count, kStreamingTiles, machine_.threads());
      const auto tiles = static_cast<double>(blocks.largest());
      const double products = filter_.packing.cycles(bands.largest()) / static_cast<double>(strips);
      const double time = static_cast<double>(ceil_div(blocks.count * count, machine_.threads())) *
                          (tiles * transform_cycles(machine_, filter_, geometry_.channels) +
                           (tiles + kStreamingTiles) * products);
      if (time < best) std::tie(best, blocks_, bands_) = std::tuple(time, blocks, bands);
    }
  }

  Corner corner_of(int64_t tile) const {
    const std::array sides = {1, filter_.depth.side(), filter_.plane.side(), filter_.plane.side()};
    Corner corner;
    for (int axis = Geometry::kWidth; axis >= 0; --axis) {
      corner[axis] = tile % tiles_[axis] * sides[axis];
      tile /= tiles_[axis];
    }
    return corner;
  }

  void transform_patch(const float* input, const Corner& corner, int depth_point, float* to) const {
    const auto& [batch, depth, height, width] = geometry_.axes;
    const auto inside = [&](Slide slide, int64_t at) {
      slide.size = filter_.plane.points();
      return slide.taps(at);
    };
    const Slide::Taps lines = inside(height, corner[2]);
    const Slide::Taps pixels = inside(width, corner[3]);
    simd::PatchTransform patch = {.top = lines.first,
                                  .left = pixels.first,
                                  .height = {lines.count, height.step},
                                  .width = {pixels.count, width.step},
                                  .channels = geometry_.channels,
                                  .out = to,
                                  .point_step = input_point_step_};
    input += corner[0] * batch.step + height.offset(corner[2], lines.first) +
             width.offset(corner[3], pixels.first);
    int64_t frame = depth.origin(corner[1]);
    for (const float weight : filter_.depth.input[depth_point]) {
      if (weight != 0 && frame >= 0 && frame < depth.in) {
        patch.in[patch.frames] = input + frame * depth.step;
        patch.weights[patch.frames++] = weight;
      }
      ++frame;
    }
    machine_.winograd.transform_patch[filter_.plane.side() / 2](patch);
  }

  /// Adds one depth point's products to the frames that have a share in them.
  bool transform_tiles(const float* products, std::span<const Corner> corners, int depth_point,
                       int64_t channels, const simd::Sink& sink) const {
    const auto& [batch, depth, height, width] = geometry_.axes;
    std::array<simd::Sink, 4> sinks;
    std::array<float, 4> weights{};
    std::array<int, 4> frames{};
    int count = 0;
    for (int frame = 0; frame < filter_.depth.side(); ++frame) {
      const std::span<const float> row = filter_.depth.output[frame];
      const auto unused = [](auto part) {
        return std::ranges::count(part, 0.F) == std::ssize(part);
      };
      if (row[depth_point] == 0) continue;
      sinks[count] =
          sink.at(frame * height.out * width.out, 0)
              .partial(unused(row.first(depth_point)), unused(row.subspan(depth_point + 1)));
      weights[count] = row[depth_point];
      frames[count++] = frame;
    }
    const int64_t side = filter_.plane.side();
    bool finite = true;
    for (const auto& [n, d, h, w] : corners) {
      int inside = count;
      while (inside > 0 && d + frames[inside - 1] >= depth.out) --inside;
      finite &= machine_.winograd.transform_tile[side / 2](
          {products, product_point_step_, channels,
           ((n * depth.out + d) * height.out + h) * width.out + w, width.out,
           std::min(side, height.out - h), std::min(side, width.out - w), inside, sinks.data(),
           weights.data()});
      products += simd::kMaxPanel;
    }
    return finite;
  }

  /// False if a result is not finite.
  bool convolve(const plan::Arguments& arguments, int64_t block, int64_t band, int worker) const {
    float* inputs = inputs_.in(arguments, worker);
    float* products = products_.in(arguments, worker);
    const Packing& packing = filter_.packing;
    const int64_t tiles = blocks_.size(block);
    std::array<Corner, kMostTiles> corners;
    std::array<const float*, kMostTiles> starts;
    for (int64_t i = 0; i < tiles; ++i) {
      corners[i] = corner_of(blocks_.first(block) + i);
      starts[i] = inputs + i * pitch_;
    }
    Rows rows = {starts.data(), tiles, geometry_.channels};
    bool finite = true;
    for (int depth_point = 0; depth_point < filter_.depth.points(); ++depth_point) {
      for (int64_t i = 0; i < tiles; ++i) {
        transform_patch(input_of(arguments, 0), corners[i], depth_point, inputs + i * pitch_);
      }
      for (int64_t strip = bands_.first(band); strip < bands_.first(band + 1); ++strip) {
        const int64_t step = filter_.point_step(strip);
        const float* weights =
            transformed_ + filter_.offset(strip) + depth_point * filter_.plane_points() * step;
        for (int64_t point = 0; point < filter_.plane_points(); ++point) {
          rows.shift = point * input_point_step_;
          packing.multiply(rows, strip, weights + point * step,
                           {products + point * product_point_step_, simd::kMaxPanel});
        }
        finite &= transform_tiles(products, std::span(corners).first(tiles), depth_point,
                                  packing.width(strip),
                                  epilogue_.sink(arguments).at(0, packing.first_column(strip)));
      }
    }
    return finite;
  }

  /// The transforms spread an infinity or a NaN over its whole tile, so such a run is done again.
  void redo_plainly(const plan::Arguments& arguments) const {
    std::vector<float> weights = filter_.recover(transformed_);
    plan::Group group = group_;
    group.inputs[1].strides = ir::dense_strides(group.inputs[1].shape);
    std::vector<void*> inputs = arguments.inputs;
    inputs[1] = weights.data();
    plan::evaluate(group, binding_, inputs, arguments.outputs);
  }

  void compute(const plan::Arguments& arguments) const override {
    std::atomic<bool> finite = true;
    machine_.for_each(
        blocks_.count * bands_.count, estimate_cycles(machine_, filter_, total(tiles_)),
        [&](int64_t task, int worker) {
          if (!convolve(arguments, task % blocks_.count, task / blocks_.count, worker)) {
            finite = false;
          }
        });
    if (!finite) return redo_plainly(arguments);
    epilogue_.finish_all(arguments, machine_);
  }

  const plan::Group& group_;
  ir::Binding binding_;
  Filter filter_;
  const float* transformed_;
  Geometry geometry_;
  Epilogue epilogue_;
  std::array<int64_t, 4> tiles_;
  int64_t pitch_;
  /// Of the tiles, and of the strips.
  Cut blocks_;
  Cut bands_;
  int64_t input_point_step_ = 0;
  int64_t product_point_step_ = 0;
  Workspace::Array<float> inputs_;
  Workspace::Array<float> products_;
};

/// The sides of the tiles that suit an axis.
std::vector<int> sides_for(const Slide& slide) {
  if (slide.stride != 1 || slide.dilation != 1) return {};
  if (slide.size == 1) return {1};
  return slide.size == 3 ? std::vector{2, 4} : std::vector<int>{};
}

bool applies(const Problem& typical) {
  constexpr int64_t kLeastChannels = 8;
  const auto& conv = *typical.group.anchored<ir::op::Conv>();
  const plan::Operand& weights = typical.group.inputs[1];
  if (!Geometry::serves(conv.window) || conv.groups != 1 || !weights.constant ||
      !ir::is_static(weights.shape) || !ir::is_static(weights.strides) ||
      typical.group.inputs[0].strides[1] != 1) {
    return false;
  }
  return std::min(typical.inputs[1].shape[0], typical.inputs[1].shape[1]) >= kLeastChannels;
}

}  // namespace

Recipes winograd_recipes(const Problem& typical) {
  if (!applies(typical)) return {};
  const Geometry geometry(typical, window_of(typical));
  const auto& [batch, depth, height, width] = geometry.axes;
  if (sides_for(height) != sides_for(width)) return {};
  Recipes recipes;
  for (const int depth_side : sides_for(depth)) {
    for (const int side : sides_for(height)) {
      if (depth_side * side == 1) continue;
      const Filter filter(typical, depth_side, side);
      recipes.push_back({
          .name = fmt::format("winograd {}x{}x{}", depth_side, side, side),
          .bind =
              [=](const Problem& problem) {
                return std::make_unique<WinogradJob>(problem, filter);
              },
          .fuses = true,
          .pack = [=, &machine = typical.machine](
                      const float* first) { return filter.transform(machine, first); },
          .cycles = estimate_cycles(typical.machine, filter, total(count_tiles(geometry, filter))),
      });
    }
  }
  return recipes;
}

}  // namespace conrod::cpu
