// The operations of object detectors.
#include "base/error.h"
#include "base/memory.h"
#include "base/report.h"
#include "base/thread_pool.h"
#include "reference/box.h"
#include "reference/box_axis.h"
#include "reference/elements.h"
#include "reference/evaluate.h"
#include "reference/operations.h"

namespace conrod::reference {
namespace {

/// So many samples or boxes are worth asking whether to stop.
constexpr size_t kLongWork = 1024;

/// The places at which each of `bins` samples one axis of a box.
template <class T>
std::vector<std::vector<Sample<T>>> sample_axis(const ir::op::RoiAlign& op, T from, T to,
                                                int64_t bins, int64_t size) {
  const BoxAxis<T> axis(op, from, to, bins, size);
  check_memory(bins, sizeof(Sample<T>) * (1 + axis.samples()));
  std::vector<std::vector<Sample<T>>> result(bins);
  for (int64_t i = 0; i < bins && size > 0; ++i) {
    for (int64_t j = 0; j < axis.samples(); ++j) result[i].push_back(axis.sample(i, j));
  }
  return result;
}

template <class T>
T pool_bin(bool maximum, const T* plane, int64_t width, const std::vector<Sample<T>>& rows,
           const std::vector<Sample<T>>& columns) {
  if (rows.empty() || columns.empty()) return 0;
  T sum = 0;
  T most = -INFINITY;
  for (const Sample<T>& y : rows) {
    if (rows.size() * columns.size() > kLongWork) check_interrupt();
    for (const Sample<T>& x : columns) {
      for (int corner = 0; corner < 4; ++corner) {
        const T share = y.weights[corner / 2] * x.weights[corner % 2] *
                        plane[y.pixels[corner / 2] * width + x.pixels[corner % 2]];
        sum += share;
        most = std::max(most, share);
      }
    }
  }
  return maximum ? most : sum / (rows.size() * columns.size());
}

/// False, with nothing done, if it would take more than `most_samples`.
template <class T>
bool align_box(const ir::op::RoiAlign& op, const Tensor& x, int64_t image, const T* box, T* out,
               double most_samples) {
  const Shape& shape = x.shape();
  check_image(image, shape[0]);
  const auto rows = sample_axis(op, box[1], box[3], op.height, shape[2]);
  const auto columns = sample_axis(op, box[0], box[2], op.width, shape[3]);
  const auto samples = [](const auto& bins) { return double(bins.size() * bins[0].size()); };
  if (samples(rows) * samples(columns) * double(shape[1]) > most_samples) return false;
  for (int64_t channel = 0; channel < shape[1]; ++channel) {
    const T* plane = x.data<T>() + (image * shape[1] + channel) * shape[2] * shape[3];
    for (const auto& row : rows) {
      if (std::isinf(most_samples)) check_interrupt();
      for (const auto& column : columns)
        *out++ = pool_bin(op.maximum, plane, shape[3], row, column);
    }
  }
  return true;
}

struct Suppression {
  bool centre_boxes;
  int64_t limit;
  float most_overlap;
  float least_score;

  /// The boxes that stay, best first.
  Shape keep(const float* boxes, std::span<const float> scores) const {
    // A heap, since usually few of the candidates are looked at.
    std::vector<std::pair<float, int64_t>> candidates;
    for (int64_t i = 0; i < std::ssize(scores); ++i) {
      if (scores[i] > least_score) candidates.emplace_back(scores[i], -i);
    }
    std::ranges::make_heap(candidates);
    Shape kept;
    std::vector<Box> kept_boxes;
    for (; !candidates.empty() && std::ssize(kept) < limit; candidates.pop_back()) {
      if (kept.size() > kLongWork) check_interrupt();
      std::ranges::pop_heap(candidates);
      const int64_t number = -candidates.back().second;
      const Box box(boxes + 4 * number, centre_boxes);
      const auto hides = [&](const Box& better) { return overlap(better, box) > most_overlap; };
      if (std::ranges::any_of(kept_boxes, hides)) continue;
      kept.push_back(number);
      kept_boxes.push_back(box);
    }
    return kept;
  }
};

}  // namespace

Tensor roi_align(const ir::op::RoiAlign& op, const Tensors& inputs) {
  const Tensor images = convert(inputs[2], DType::Int64);
  return with_float_type(inputs[0].dtype(), [&]<class T>(T) {
    const Tensor x = convert(inputs[0], dtype_of<T>());
    const Tensor boxes = convert(inputs[1], dtype_of<T>());
    const Tensor result(x.dtype(), {images.count(), x.shape()[1], op.height, op.width});
    const auto align = [&](int64_t i, double most_samples) {
      return align_box(op, x, images.data<int64_t>()[i], boxes.data<T>() + 4 * i,
                       result.data<T>() + i * (result.count() / images.count()), most_samples);
    };
    // Only this thread can be interrupted, so it takes the boxes that are out of all proportion.
    constexpr double kMostInATask = 1 << 26;
    std::vector<uint8_t> done(images.count());
    ThreadPool::shared().for_each(images.count(),
                                  [&](int64_t i, int) { done[i] = align(i, kMostInATask); });
    for (int64_t i = 0; i < images.count(); ++i) {
      if (done[i] == 0) align(i, INFINITY);
    }
    return convert(result, inputs[0].dtype());
  });
}

Tensor suppress(bool centre_boxes, int64_t limit, const Tensors& inputs) {
  const auto floats = [&](size_t i) { return convert(inputs[i], DType::Float32); };
  const Tensor boxes = floats(0);
  const Tensor scores = floats(1);
  const Suppression suppression = {centre_boxes, limit, *floats(inputs.size() - 2).data<float>(),
                                   *floats(inputs.size() - 1).data<float>()};
  const int64_t classes = scores.shape()[1];
  const int64_t count = scores.shape()[2];
  Tensor kept(DType::Int64, {scores.shape()[0], classes, limit});
  std::ranges::fill(kept.values<int64_t>(), -1);
  ThreadPool::shared().for_each(scores.shape()[0] * classes, [&](int64_t i, int) {
    std::ranges::copy(suppression.keep(boxes.data<float>() + i / classes * count * 4,
                                       scores.values<float>().subspan(i * count, count)),
                      kept.data<int64_t>() + i * limit);
  });
  return kept;
}

Tensor nms(const ir::op::Nms& op, const Tensors& inputs) {
  const int64_t classes = inputs[1].shape()[1];
  const int64_t limit = std::clamp<int64_t>(*convert(inputs[2], DType::Int64).data<int64_t>(), 0,
                                            inputs[1].shape()[2]);
  const Tensor kept = suppress(op.centre_boxes, limit, inputs);
  Shape rows;
  for (int64_t i = 0; i < kept.count(); ++i) {
    const int64_t box = kept.data<int64_t>()[i];
    if (box >= 0) rows.insert(rows.end(), {i / limit / classes, i / limit % classes, box});
  }
  return Tensor::of<int64_t>({std::ssize(rows) / 3, 3}, rows);
}

}  // namespace conrod::reference
