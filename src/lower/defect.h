#pragma once

#include "base/error.h"

namespace conrod::lower {

/// An error that no other sizes would cure. It stops the build even from a branch that may never be
/// entered, where any other error waits until the branch runs.
class Defect : public Error {
 public:
  using Error::Error;
};

}  // namespace conrod::lower

/// Like CONROD_CHECK, but throws a `Defect`.
#define CONROD_EXPECT(condition, ...) \
  ((condition) ? void() : throw ::conrod::lower::Defect(::fmt::format(__VA_ARGS__)))
