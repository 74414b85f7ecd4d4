// The two caches that TensorRT's users keep in files of their own.
#pragma once

#include <optional>
#include <string>

#include "base/cache.h"
#include "engine/options.h"

namespace conrod::tools::tensorrt {

std::string write_timing_cache(const Cache::Entries& entries);
/// Nothing if another program wrote it. No bytes are an empty cache, and a damaged one is noted.
std::optional<Cache::Entries> read_timing_cache(const Bytes& content);

/// In TensorRT's own format: a line of "name: scale" for each tensor, after one that names the
/// `algorithm`.
std::string write_calibration_cache(const engine::Ranges& ranges, std::string_view algorithm);
engine::Ranges read_calibration_cache(std::string_view text);

}  // namespace conrod::tools::tensorrt
