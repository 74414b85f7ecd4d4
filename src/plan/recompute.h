#pragma once

#include "plan/fuse.h"

namespace conrod::plan {

/// For a device on which a launch costs more than a few thousand elements do: each small cluster
/// works out for itself what small clusters of Maps would give it. Those that nothing reads any
/// more are dropped. A node may so be in several clusters, and be broadcast or reshaped within one.
void recompute_small_maps(std::vector<Cluster>& clusters, const Part& part);

}  // namespace conrod::plan
