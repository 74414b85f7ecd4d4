// What ONNX's attention operators and ONNX Runtime's share.
#pragma once

#include "lower/call.h"

namespace conrod::lower {

/// From [B, L, heads * D] to [B, heads, L, D]. A tensor of rank 4 is taken to be split already.
Expr split_heads(Expr x, const Dim& heads);
Expr join_heads(Expr x);

/// Heads are split, and those of the keys and values may each serve several queries' heads.
struct Attending {
  Expr queries;
  Expr keys;
  Expr values;
  /// 0 for one over the root of the heads' width.
  float scale = 0;
  float softcap = 0;
  /// Is added to the scores. May be null.
  Expr bias;
  /// Whether the bias may hide every key from a query, which then gives zeros.
  bool may_hide_all = false;

  void add_bias(Expr term);
  /// Hides the keys for which `visible` is false.
  void restrict(Expr visible);
  /// The Int64 distance [..., L, S] by which each key lies behind each query, where the first
  /// query is at `first`.
  Expr lag(Expr first) const;
};

/// The stages are the scaled products, then capped, then with the bias, then as shares.
Exprs attention_stages(Call& call, const Attending& attending);
Expr attend(Call& call, const Attending& attending);

/// Turns pairs of the first features of `x` [B, heads, L, D]. The angles are [B, L, pairs].
Expr rotate(Expr x, Expr cosines, Expr sines, bool interleaved);

}  // namespace conrod::lower
