#pragma once

#include "reference/spares.h"

namespace conrod::reference {

/// Stacks what each trip of a loop gives for one of its results.
class Trips {
 public:
  bool empty() const { return count_ == 0; }
  /// `trip` lies on the host. The loop takes at most `limit` trips.
  void add(const Tensor& trip, int64_t limit, Spares& spares);
  /// Gives the stack, which must not be empty, and starts anew.
  void finish(Spares& spares, Tensor& stack);

 private:
  /// Moves the trips so far into a tensor with room for `capacity` of them.
  void resize(DType dtype, int64_t capacity, Spares& spares);

  int64_t count_ = 0;
  Shape shape_;
  Tensor rows_;
  Tensor old_rows_;
};

}  // namespace conrod::reference
