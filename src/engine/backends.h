// From what the user asked for to a backend.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/options.h"
#include "plan/backend.h"

namespace conrod::engine {

/// Each fails, listing what it accepts, if it is given anything else.
void check_precision(const std::string& precision);
void check_threads(int64_t threads);
void check_search(const Search& search);
void check_timeout(double seconds);
/// Nothing for "auto".
std::optional<Device> parse_device(const std::string& name);

/// It computes wider than `precision` if the device lacks that.
std::shared_ptr<plan::Backend> make_backend(const std::string& precision,
                                            const Placement& placement,
                                            std::shared_ptr<Cache> cache,
                                            const Search& search = {});
void note_if_wider(const std::string& precision, const plan::Backend& backend);

}  // namespace conrod::engine
