#include "plan/weights.h"

#include "base/bytes.h"
#include "base/text.h"

namespace conrod::plan {

Tensor WeightStore::get(const Tensor& source, const std::string& layout,
                        FunctionRef<Tensor()> pack) {
  const std::string key = fmt::format("{} {} {}", digest(source.bytes()), source, layout);
  std::unique_lock lock(mutex_);
  Slot& slot = slots_[key];
  lock.unlock();

  const std::lock_guard packing(slot.packing);
  std::shared_ptr<const Tensor> packed = slot.packed.lock();
  if (packed == nullptr) {
    packed = std::make_shared<const Tensor>(pack());
    lock.lock();
    slot.packed = packed;
  }
  return {packed->dtype(), packed->shape(), packed->data(), packed, packed->device()};
}

int64_t WeightStore::byte_size() const {
  const std::lock_guard lock(mutex_);
  int64_t bytes = 0;
  for (const auto& [key, slot] : slots_) {
    if (const auto packed = slot.packed.lock()) bytes += packed->byte_size();
  }
  return bytes;
}

}  // namespace conrod::plan
