// Running kernels on made-up data, to check and time them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "plan/backend.h"

namespace conrod::plan {

struct Candidate {
  std::string name;
  /// Null if it could not be made.
  std::unique_ptr<Kernel> kernel;
};

/// The names of the candidates whose results agree with the last one's, fastest first. All of the
/// group's sizes must be fixed.
std::vector<std::string> rank_candidates(const Group& group,
                                         const std::vector<Candidate>& candidates, Backend& backend,
                                         Queue& queue);

}  // namespace conrod::plan
