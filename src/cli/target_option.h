#pragma once

#include "command.h"
#include "tools/check/target.h"

namespace conrod::cli {

/// Declares `--target tensorrt-VERSION`.
inline void declare_target(Options& options, std::optional<tools::Target>* target,
                           const std::string& help) {
  const auto name = std::make_shared<std::optional<std::string>>();
  options.value("--target", "tensorrt-VERSION", name.get(), help);
  options.check([name, target] {
    if (*name) *target = tools::parse_target(**name);
  });
}

}  // namespace conrod::cli
