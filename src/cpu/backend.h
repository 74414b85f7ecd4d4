#pragma once

#include <memory>

#include "plan/backend.h"

namespace conrod::cpu {

std::shared_ptr<plan::Backend> make_backend(const plan::BackendOptions& options);

}  // namespace conrod::cpu
