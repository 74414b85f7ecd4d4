#include "reference/spares.h"

#include "base/arithmetic.h"

namespace conrod::reference {
namespace {

constexpr size_t kMostSpares = 256;
constexpr int64_t kMostSpareBytes = 64'000'000;

bool is_idle(const Tensor& spare) {
  if (spare.owner().use_count() > 1) return false;
  // Dropping a copy orders what follows after the reads of the last holder, on whatever thread.
  return std::shared_ptr(spare.owner()) != nullptr;
}

}  // namespace

void Spares::lend(DType dtype, const Shape& shape, Tensor& tensor) {
  release(tensor);
  const int64_t count = element_count(shape);
  for (Spare& spare : spares_) {
    const Tensor& own = spare.tensor;
    if (own.count() == count && own.dtype() == dtype && own.shape() == shape && is_idle(own)) {
      spare.last_lent = ++loans_;
      tensor = own;
      return;
    }
  }
  const bool kept = dtype != DType::String && make_room(checked_mul(count, size_of(dtype)));
  const Tensor fresh(dtype, shape);
  tensor = fresh;
  if (!kept) return;
  spares_.push_back({fresh, ++loans_});
  bytes_ += fresh.byte_size();
}

bool Spares::make_room(int64_t bytes) {
  if (bytes > kMostSpareBytes) return false;
  while (spares_.size() == kMostSpares || bytes_ + bytes > kMostSpareBytes) {
    const auto oldest = std::ranges::min_element(spares_, {}, [](const Spare& spare) {
      return spare.tensor.owner().use_count() == 1 ? spare.last_lent : INT64_MAX;
    });
    if (!is_idle(oldest->tensor)) return false;
    bytes_ -= oldest->tensor.byte_size();
    std::swap(*oldest, spares_.back());
    spares_.pop_back();
  }
  return true;
}

void release(Tensor& tensor) {
  static const Tensor* const nothing = new Tensor();  // runs may go on while the process exits
  tensor = *nothing;
}

void release(Datum& datum) {
  if (auto* tensor = std::get_if<Tensor>(&datum)) return release(*tensor);
  datum = {};
}

void release(Data& data) {
  for (Datum& datum : data) release(datum);
}

void hand_over(Datum& from, Datum& to) {
  std::holds_alternative<Tensor>(from) ? void(to = from) : to.swap(from);
  release(from);
}

Tensor& tensor_in(Datum& datum) {
  auto* tensor = std::get_if<Tensor>(&datum);
  return tensor != nullptr ? *tensor : datum.emplace<Tensor>();
}

}  // namespace conrod::reference
