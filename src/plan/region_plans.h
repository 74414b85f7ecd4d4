#pragma once

#include <list>
#include <memory>
#include <string>

#include "base/fork.h"
#include "plan/program.h"

namespace conrod::plan {

/// The plans of deferred regions, made when they are first needed. Thread-safe.
class RegionPlans {
 public:
  RegionPlans(Backend& backend, Executable::Prepare prepare, const Pins& pins, Constants constants)
      : backend_(backend), prepare_(std::move(prepare)), pins_(pins), constants_(constants) {}

  std::shared_ptr<const Program> get(const std::shared_ptr<const ir::Region>& region,
                                     const Data& inputs);

 private:
  struct Entry {
    std::shared_ptr<const ir::Region> region;
    std::string key;
    std::shared_ptr<const Program> program;
  };

  Backend& backend_;
  Executable::Prepare prepare_;
  const Pins& pins_;
  Constants constants_;
  ForkSafeMutex mutex_;
  /// The last used first.
  std::list<Entry> entries_;
};

}  // namespace conrod::plan
