#pragma once

#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace conrod::ir {

struct Node;

/// Nodes by a key, in one array. It keeps the keys' digests alone: every sweep files a whole graph
/// anew, and a string for each node would scatter the heap.
class NodeIndex {
 public:
  /// Null if no node has that key.
  Node* find(std::string_view key) const;
  /// Files `node` under `key`, unless another has it. Gives the one that has it now.
  Node* insert(std::string_view key, Node* node);

 private:
  struct Slot {
    Digest key;
    Node* node = nullptr;
  };

  size_t place_of(const Digest& key) const;
  void grow();

  std::vector<Slot> slots_;
  size_t count_ = 0;
};

}  // namespace conrod::ir
