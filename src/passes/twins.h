// A value whose shape speaks of a held size gets a roomy twin of fixed shape. The twin starts with
// the value's elements along each axis, and what follows them is junk. Junk is masked wherever it
// could reach a real element or serve as an index.
#pragma once

#include <map>

#include "passes/held_sizes.h"

namespace conrod::passes {

class Twins {
 public:
  Twins(ir::Builder& builder, HeldSizes& sizes) : b_(builder), sizes_(sizes) {}

  /// Makes the twins of a node's results. Fails if it needs its sizes on the host.
  Values add(Node& node);
  /// At the room that is known now, which may be less than when it was made. A value that no held
  /// size bears on is its own twin.
  Value twin_of(Value value);

 private:
  class Rules;

  ir::Builder& b_;
  HeldSizes& sizes_;
  std::map<Value, Value> twins_;
};

}  // namespace conrod::passes
