#pragma once

#include <exception>
#include <new>
#include <string>

#include "base/error.h"

namespace conrod::engine {

/// Words any exception as an `Error` is worded, for the faces that let no other kind out.
inline std::string describe_failure(const std::exception& failure) {
  if (dynamic_cast<const Error*>(&failure) != nullptr) return failure.what();
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) return "out of memory";
  return fmt::format("a fault in Conrod: {}\n  please report it, with the model", failure.what());
}

}  // namespace conrod::engine
