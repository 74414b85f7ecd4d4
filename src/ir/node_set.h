#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace conrod::ir {

struct Node;

/// A set of nodes in one array. Passes fill such sets with a whole graph again and again, and an
/// allocation for each member would scatter the heap.
class NodeSet {
 public:
  explicit NodeSet(size_t most) : slots_(std::bit_ceil(2 * most + 2)) {}

  /// No more than `most` different nodes may ever be inserted.
  void insert(const Node* node) { slots_[place_of(node)] = {node, true}; }
  void erase(const Node* node) { slots_[place_of(node)].is_member = false; }
  bool contains(const Node* node) const { return slots_[place_of(node)].is_member; }

 private:
  /// A node keeps its slot when it is erased, so that searches for others pass it.
  struct Slot {
    const Node* node = nullptr;
    bool is_member = false;
  };

  size_t place_of(const Node* node) const {
    constexpr uint64_t kScatter = 0x9e3779b97f4a7c15;
    const size_t mask = slots_.size() - 1;
    size_t place = reinterpret_cast<uintptr_t>(node) * kScatter >> 32U & mask;
    while (slots_[place].node != nullptr && slots_[place].node != node) place = (place + 1) & mask;
    return place;
  }

  std::vector<Slot> slots_;
};

}  // namespace conrod::ir
