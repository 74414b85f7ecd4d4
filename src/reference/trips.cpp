#include "reference/trips.h"

#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace conrod::reference {
namespace {

/// Copies the first `count` elements of `from` to `to`, from element `place` on.
void copy_to_place(const Tensor& from, int64_t count, const Tensor& to, int64_t place) {
  const int64_t size = size_of(from.dtype());
  if (from.dtype() == DType::String) {
    std::copy_n(from.data<std::string>(), count, to.data<std::string>() + place);
  } else if (count > 0) {
    std::memcpy(to.data<char>() + place * size, from.data(), count * size);
  }
}

}  // namespace

void Trips::add(const Tensor& trip, int64_t limit, Spares& spares) {
  if (empty()) {
    shape_.assign(1, 0);
    shape_.insert(shape_.end(), trip.shape().begin(), trip.shape().end());
  } else {
    const auto first = std::span(shape_).subspan(1);
    CONROD_CHECK(trip.dtype() == rows_.dtype() && std::ranges::equal(trip.shape(), first),
                 "its trips give {}[{}] and {}, which cannot be stacked", rows_.dtype(),
                 join(first, ","), trip);
  }
  if (count_ == shape_[0]) resize(trip.dtype(), std::clamp<int64_t>(2 * count_, 1, limit), spares);
  copy_to_place(trip, trip.count(), rows_, count_++ * trip.count());
}

void Trips::finish(Spares& spares, Tensor& stack) {
  if (count_ < shape_[0]) resize(rows_.dtype(), count_, spares);
  stack = rows_;
  release(rows_);
  count_ = 0;
}

void Trips::resize(DType dtype, int64_t capacity, Spares& spares) {
  old_rows_ = rows_;
  shape_[0] = capacity;
  spares.lend(dtype, shape_, rows_);
  copy_to_place(old_rows_, rows_.count() / capacity * count_, rows_, 0);
  release(old_rows_);
}

}  // namespace conrod::reference
