#pragma once

#include <vector>

#include "base/tensor.h"

namespace conrod::reference {

/// Host tensors that are lent again once nothing else holds them. For one thread at a time.
class Spares {
 public:
  /// Makes `tensor` an uninitialised one. That allocates nothing if a spare has this type and
  /// shape.
  void lend(DType dtype, const Shape& shape, Tensor& tensor);

 private:
  struct Spare {
    Tensor tensor;
    int64_t last_lent = 0;
  };

  /// Drops idle spares, the longest idle first. False if that is not enough.
  bool make_room(int64_t bytes);

  std::vector<Spare> spares_;
  int64_t bytes_ = 0;
  int64_t loans_ = 0;
};

/// These let go of the elements and keep the room for a shape, so that the next tensor is copied
/// there without an allocation.
void release(Tensor& tensor);
void release(Datum& datum);
void release(Data& data);

/// Moves `from` to `to`, and leaves each its room for a shape.
void hand_over(Datum& from, Datum& to);

/// The tensor that `datum` is, or an empty one in its place.
Tensor& tensor_in(Datum& datum);

}  // namespace conrod::reference
