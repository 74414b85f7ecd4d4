// Reports the numbers A and B unless the condition Holds.
#include "kernel.cuh"

KERNEL {
  begin();
  const bool holds = Holds::load(args, {}, 0)[0];
  if (!holds) *args.fault = {args.site, A::load(args, {}, 0)[0], B::load(args, {}, 0)[0]};
  finish(args, {}, 0, Splat<bool>{holds});
}
