// Winograd convolution for windows of 3x3 and 3x3x3. A task transforms a block of tiles,
// multiplies them point by point and transforms the products back, all within the cache.
#include <algorithm>

#include "cpu/epilogue.h"
#include "cpu/geometry.h"
#include "cpu/transformed_filter.h"

namespace conrod::cpu {
namespace {

struct Design {
  Design(const Problem& problem, int depth_side, int plane_side)
      : depth(depth_side, as_filter(problem.inputs[1]).shape[2]),
        plane(plane_side, 3),
        filter(problem, {1}, {2, 3, 4}, nested(depth.filter, nested(plane.filter, plane.filter)),
               nested(depth.unfilter, nested(plane.unfilter, plane.unfilter))) {}

  int64_t plane_points() const { return int64_t{plane.points()} * plane.points(); }
  int64_t points() const { return depth.points() * plane_points(); }

  Scheme depth;
  /// In height and in width.
  Scheme plane;
  TransformedFilter filter;
};

/// The number of tiles along batch, depth, height and width.
std::array<int64_t, 4> count_tiles(const Geometry& geometry, const Design& design) {
  const auto& [batch, depth, height, width] = geometry.axes;
  return {batch.out, ceil_div(depth.out, design.depth.side()),
          ceil_div(height.out, design.plane.side()), ceil_div(width.out, design.plane.side())};
}

int64_t total(const std::array<int64_t, 4>& tiles) {
  return tiles[0] * tiles[1] * tiles[2] * tiles[3];
}

/// The cycles that one point of one tile takes to transform, for `channels` channels.
double transform_cycles(const Machine& machine, const Design& design, int64_t channels) {
  const double per_vector = 2.5 + 0.75 * design.depth.side();
  const double per_call = 60.0 / static_cast<double>(design.plane_points());
  return per_vector * static_cast<double>(ceil_div(channels, machine.lanes())) + per_call;
}

double estimate_cycles(const Machine& machine, const Design& design, int64_t tiles) {
  const Packing& packing = design.filter.packing();
  const double transforms = transform_cycles(machine, design, design.filter.kept()) +
                            transform_cycles(machine, design, packing.columns());
  // Transformed weights take up to eight times the room, which a slight gain is not worth.
  constexpr int64_t kUnchargedFloats = 8 << 20;
  const auto floats_beyond = [&](int64_t allowed) {
    return static_cast<double>(std::max<int64_t>(packing.size() - allowed, 0));
  };
  const double rent =
      2 * floats_beyond(kUnchargedFloats) + 4 * floats_beyond(4 * design.filter.plain_size());
  return with_streaming(1.1 * packing.cycles(tiles), packing.size()) + rent +
         static_cast<double>(tiles * design.points()) * transforms;
}

class WinogradJob : public TransformingJob {
 public:
  WinogradJob(const Problem& problem, const Design& design)
      : TransformingJob(problem, design.filter),
        design_(design),
        geometry_(problem, conv_of(problem).window),
        epilogue_(problem, 1, geometry_.pixels()),
        tiles_(count_tiles(geometry_, design)),
        pitch_(round_up(geometry_.channels, simd::kMaxLanes)) {
    cut_work();
    // The extra line keeps the points of a tile out of one cache set.
    input_point_step_ = (blocks_.largest() * pitch_) | simd::kMaxLanes;
    product_point_step_ = (blocks_.largest() * simd::kMaxPanel) | simd::kMaxLanes;
    inputs_ = workspace_.add<float>(design.plane_points() * input_point_step_, machine_.threads());
    products_ =
        workspace_.add<float>(design.plane_points() * product_point_step_, machine_.threads());
  }

 private:
  static constexpr int64_t kMostTiles = 120;

  /// The first output of a tile on each axis.
  using Corner = std::array<int64_t, 4>;

  /// Threads share the tiles if there are enough, and otherwise the output channels too.
  void cut_work() {
    constexpr int64_t kCachedFloats = 128 << 10;
    const int64_t tile_floats = design_.plane_points() * (pitch_ + simd::kMaxPanel);
    const int64_t most = std::clamp<int64_t>(kCachedFloats / tile_floats / 6 * 6, 30, kMostTiles);
    const int64_t strips = packing_.strips();
    double best = std::numeric_limits<double>::infinity();
    for (int64_t count = 1; count <= std::min<int64_t>(strips, machine_.threads()); ++count) {
      const Cut bands = {strips, count};
      const Cut blocks = balanced_cut(total(tiles_), most, count, kFetchRows, machine_.threads());
      const auto tiles = static_cast<double>(blocks.largest());
      const double products =
          packing_.cycles(bands.largest()) / static_cast<double>(strips * design_.points());
      const double time = static_cast<double>(ceil_div(blocks.count * count, machine_.threads())) *
                          (tiles * transform_cycles(machine_, design_, geometry_.channels) +
                           (tiles + kFetchRows) * products);
      if (time < best) std::tie(best, blocks_, bands_) = std::tuple(time, blocks, bands);
    }
  }

  Corner corner_of(int64_t tile) const {
    const std::array sides = {1, design_.depth.side(), design_.plane.side(), design_.plane.side()};
    Corner corner;
    for (int axis = kWidth; axis >= 0; --axis) {
      corner[axis] = tile % tiles_[axis] * sides[axis];
      tile /= tiles_[axis];
    }
    return corner;
  }

  void transform_patch(const float* input, const Corner& corner, int depth_point, float* to) const {
    const auto& [batch, depth, height, width] = geometry_.axes;
    const auto inside = [&](Slide slide, int64_t at) {
      slide.size = design_.plane.points();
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
    for (const float weight : design_.depth.input[depth_point]) {
      if (weight != 0 && frame >= 0 && frame < depth.in) {
        patch.in[patch.frames] = input + frame * depth.step;
        patch.weights[patch.frames++] = weight;
      }
      ++frame;
    }
    machine_.winograd.transform_patch[design_.plane.side() / 4](patch);
  }

  /// Adds one depth point's products to the frames that have a share in them.
  bool transform_tiles(const float* products, std::span<const Corner> corners, int depth_point,
                       int64_t channels, const simd::Sink& sink) const {
    const auto& [batch, depth, height, width] = geometry_.axes;
    std::array<simd::Sink, 4> sinks;
    std::array<float, 4> weights{};
    std::array<int, 4> frames{};
    int count = 0;
    for (int frame = 0; frame < design_.depth.side(); ++frame) {
      const std::span<const float> row = design_.depth.output[frame];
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
    const int64_t side = design_.plane.side();
    bool finite = true;
    for (const auto& [n, d, h, w] : corners) {
      int inside = count;
      while (inside > 0 && d + frames[inside - 1] >= depth.out) --inside;
      finite &= machine_.winograd.transform_tile[side / 4](
          {products, product_point_step_, channels,
           ((n * depth.out + d) * height.out + h) * width.out + w, width.out,
           std::min(side, height.out - h), std::min(side, width.out - w), inside, sinks.data(),
           weights.data()});
      products += simd::kMaxPanel;
    }
    return finite;
  }

  /// False if a result is not finite.
  bool convolve_block(const plan::Arguments& arguments, int64_t block, int64_t band,
                      int worker) const {
    float* inputs = inputs_.in(arguments, worker);
    float* products = products_.in(arguments, worker);
    const int64_t tiles = blocks_.size(block);
    std::array<Corner, kMostTiles> corners;
    std::array<const float*, kMostTiles> starts;
    for (int64_t i = 0; i < tiles; ++i) {
      corners[i] = corner_of(blocks_.first(block) + i);
      starts[i] = inputs + i * pitch_;
    }
    Rows rows = {starts.data(), tiles, geometry_.channels};
    bool finite = true;
    for (int depth_point = 0; depth_point < design_.depth.points(); ++depth_point) {
      for (int64_t i = 0; i < tiles; ++i) {
        transform_patch(input_of(arguments, 0), corners[i], depth_point, inputs + i * pitch_);
      }
      for (int64_t strip = bands_.first(band); strip < bands_.first(band + 1); ++strip) {
        for (int64_t point = 0; point < design_.plane_points(); ++point) {
          rows.shift = point * input_point_step_;
          rows.first_depth = (depth_point * design_.plane_points() + point) * rows.depth;
          packing_.multiply(rows, strip, packed_ + packing_.offset(strip),
                            {products + point * product_point_step_, simd::kMaxPanel});
        }
        finite &= transform_tiles(products, std::span(corners).first(tiles), depth_point,
                                  packing_.width(strip),
                                  epilogue_.sink(arguments).at(0, packing_.first_column(strip)));
      }
    }
    return finite;
  }

  bool convolve(const plan::Arguments& arguments) const override {
    std::atomic<bool> finite = true;
    machine_.for_each(
        blocks_.count * bands_.count, estimate_cycles(machine_, design_, total(tiles_)),
        [&](int64_t task, int worker) {
          if (!convolve_block(arguments, task % blocks_.count, task / blocks_.count, worker)) {
            finite = false;
          }
        });
    epilogue_.finish_all(arguments, machine_);
    return finite;
  }

  const Design& design_;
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

bool has_three_adjacent_taps(const Slide& slide) {
  return slide.size == 3 && slide.stride == 1 && slide.dilation == 1;
}

}  // namespace

Recipes winograd_recipes(const Problem& typical) {
  constexpr int64_t kLeastChannels = 8;
  if (!TransformedFilter::serves(typical) || is_planar(typical)) return {};
  const Geometry geometry(typical, conv_of(typical).window);
  const auto& [batch, depth, height, width] = geometry.axes;
  const bool deep = has_three_adjacent_taps(depth);
  if (geometry.channels < kLeastChannels || !has_three_adjacent_taps(height) ||
      !has_three_adjacent_taps(width) || (!deep && depth.size > 1)) {
    return {};
  }
  Recipes recipes;
  for (const int depth_side : deep ? std::vector{2, 4} : std::vector{1}) {
    for (const int side : {2, 4}) {
      const auto design = std::make_shared<const Design>(typical, depth_side, side);
      if (!design->filter.is_affordable(typical.machine)) continue;
      recipes.push_back(transforming_recipe<WinogradJob>(
          fmt::format("winograd {}x{}x{}", depth_side, side, side), typical.machine, design,
          estimate_cycles(typical.machine, *design, total(count_tiles(geometry, *design)))));
    }
  }
  return recipes;
}

}  // namespace conrod::cpu
