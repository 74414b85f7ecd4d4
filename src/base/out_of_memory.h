#pragma once

#include "base/error.h"

namespace conrod {

/// A failure that says nothing about what was tried, so no fallback should take it as an answer.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace conrod
