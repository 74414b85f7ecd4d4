#include "ir/node_index.h"

#include <algorithm>
#include <utility>

namespace conrod::ir {

Node* NodeIndex::find(std::string_view key) const {
  return count_ == 0 ? nullptr : slots_[place_of(Digest::of(key))].node;
}

Node* NodeIndex::insert(std::string_view key, Node* node) {
  if (2 * count_ >= slots_.size()) grow();
  const Digest digest = Digest::of(key);
  Slot& slot = slots_[place_of(digest)];
  if (slot.node == nullptr) {
    slot = {digest, node};
    ++count_;
  }
  return slot.node;
}

size_t NodeIndex::place_of(const Digest& key) const {
  const size_t mask = slots_.size() - 1;
  size_t place = key.low & mask;
  while (slots_[place].node != nullptr && slots_[place].key != key) place = (place + 1) & mask;
  return place;
}

void NodeIndex::grow() {
  constexpr size_t kFirstSize = 16;
  const size_t size = std::max(kFirstSize, 2 * slots_.size());
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(size))) {
    if (slot.node != nullptr) slots_[place_of(slot.key)] = slot;
  }
}

}  // namespace conrod::ir
