#pragma once

#include "base/error.h"

namespace conrod {

/// The machine lacks something, such as memory or a library. That says nothing about what was
/// tried, so no fallback should take it as an answer.
class Unavailable : public Error {
 public:
  using Error::Error;
};

}  // namespace conrod
