#pragma once

#include <bit>
#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "ir/graph.h"

namespace conrod::ir {

/// A map from values, nodes or digests, for work on a whole graph. Its entries lie side by side, in
/// the order in which they came, and never move. An allocation for each would leave the heap full
/// of holes, over which whatever is made next is scattered.
template <class Key, class Mapped>
class FlatMap {
 public:
  /// It takes `expected` keys without growing its table.
  explicit FlatMap(size_t expected = 8) : slots_(std::bit_ceil(2 * expected + 1)) {}

  /// Null if there is none.
  const Mapped* find(const Key& key) const {
    const uint32_t number = slots_[place_of(key)].number;
    return number == 0 ? nullptr : &entry(number).second;
  }
  bool contains(const Key& key) const { return find(key) != nullptr; }
  const Mapped& at(const Key& key) const {
    const Mapped* found = find(key);
    return found != nullptr ? *found : throw std::out_of_range("FlatMap::at");
  }

  /// Adds `Mapped()` if there is none.
  Mapped& operator[](const Key& key) {
    Slot* slot = &slots_[place_of(key)];
    if (slot->number != 0) return const_cast<Mapped&>(entry(slot->number).second);
    if (2 * size_t{count_} >= slots_.size()) {
      grow();
      slot = &slots_[place_of(key)];
    }
    if (std::has_single_bit(++count_)) blocks_.emplace_back().reserve(count_);
    *slot = {hash_of(key), count_};
    return blocks_.back().emplace_back(key, Mapped()).second;
  }

 private:
  using Entry = std::pair<Key, Mapped>;
  /// Entries are numbered from 1.
  struct Slot {
    uint32_t hash = 0;
    uint32_t number = 0;
  };

  static uint32_t scatter(uint64_t bits) { return bits * 0x9e3779b97f4a7c15U >> 32U; }
  static uint32_t hash_of(const Node* node) { return scatter(reinterpret_cast<uintptr_t>(node)); }
  static uint32_t hash_of(const Value& value) { return hash_of(value.node) + scatter(value.index); }
  static uint32_t hash_of(const Digest& digest) { return digest.low; }

  const Entry& entry(uint32_t number) const {
    return blocks_[std::bit_width(number) - 1][number - std::bit_floor(number)];
  }

  size_t place_of(const Key& key) const {
    const uint32_t hash = hash_of(key);
    for (size_t at = hash;; ++at) {
      const size_t place = at & (slots_.size() - 1);
      const Slot& slot = slots_[place];
      if (slot.number == 0 || (slot.hash == hash && entry(slot.number).first == key)) return place;
    }
  }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.number == 0) continue;
      size_t at = slot.hash;
      while (slots_[at & (slots_.size() - 1)].number != 0) ++at;
      slots_[at & (slots_.size() - 1)] = slot;
    }
  }

  std::vector<Slot> slots_;
  /// Each has room for twice as many as the one before.
  std::vector<std::vector<Entry>> blocks_;
  uint32_t count_ = 0;
};

template <class Mapped>
using ValueMap = FlatMap<Value, Mapped>;
template <class Mapped>
using NodeMap = FlatMap<const Node*, Mapped>;

class NodeSet {
 public:
  explicit NodeSet(size_t expected) : is_member_(expected) {}

  void insert(const Node* node) { is_member_[node] = true; }
  void erase(const Node* node) { is_member_[node] = false; }
  bool contains(const Node* node) const {
    const bool* found = is_member_.find(node);
    return found != nullptr && *found;
  }

 private:
  NodeMap<bool> is_member_;
};

}  // namespace conrod::ir
