// Running kernels on made-up data, to check and time them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "plan/backend.h"

namespace conrod::plan {

/// Whether all its sizes are fixed and none is 0.
bool is_timeable(const Group& group);

struct Candidate {
  std::string name;
  /// Null if it could not be made, which the last never is.
  std::unique_ptr<Kernel> kernel;
};

/// The names of the candidates whose results agree with the last one's, fastest first. The
/// group must be timeable.
std::vector<std::string> rank_candidates(const Group& group,
                                         const std::vector<Candidate>& candidates, Backend& backend,
                                         Queue& queue);

}  // namespace conrod::plan
