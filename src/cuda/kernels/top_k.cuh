// What the stages that find the K LARGEST, or else smallest, elements of each row of X share.
//
// A row of COLUMNS is cut into runs. Each stage leaves the best K of each run in order, larger keys
// first, in NextKeys and Positions. The LAST stage has one run, and its values go to Output.
#pragma once

#include "sort.cuh"

using Key = decltype(order_key(X::Value{}));

INLINE Key key_at(const Args& args, Index row, Index position) {
  const Key key = order_key(X::load(args, {row}, position)[0]);
  return LARGEST ? key : ~key;
}

INLINE void put(const Args& args, Index row, Index run, Index place, Key key, Index position) {
  Positions::store(args, {row, run}, place, {position});
  if constexpr (LAST) {
    finish(args, {row, run}, place, X::load(args, {row}, position));
  } else {
    NextKeys::store(args, {row, run}, place, {NextKeys::Value(key)});
  }
}
