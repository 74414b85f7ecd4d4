// Branches and loops, for the operators that have subgraphs and for those that recur.
#pragma once

#include "lower/expr.h"

namespace conrod::lower {

/// Gives a branch's results. `captured` are the outer values as `builder` sees them.
using Branch = FunctionRef<Exprs(ir::Builder& builder, const Exprs& captured)>;

/// Lowers only the branch that is taken, if the condition is known.
Exprs choose(Expr condition, const Exprs& captured, Branch then, Branch otherwise);

struct Trip {
  ir::Builder& builder;
  /// An Int64 scalar.
  Expr number;
  Exprs carried;
  Exprs captured;

  /// This trip's part of `x`, whose first axis runs over the trips.
  Expr item(Expr x) const;
};

struct TripResults {
  /// Null to go on.
  Expr condition;
  Exprs carried;
  Exprs stacked;
};

using LoopBody = FunctionRef<TripResults(const Trip&)>;

/// Gives the carried values and then the stacked ones. `limit` and `condition` are scalars, or null
/// for none. A short loop whose trips are known is unrolled.
Exprs repeat(ir::Builder& builder, Expr limit, Expr condition, const Exprs& carried,
             const Exprs& captured, LoopBody body);

}  // namespace conrod::lower
