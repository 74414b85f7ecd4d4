// The engine file, as docs/engine-file.md describes it.
#pragma once

#include <string>

#include "base/cache.h"
#include "engine/options.h"
#include "onnx/model.h"

namespace conrod::engine {

struct EngineFile {
  onnx::Files model;
  Choices choices;
  /// The release and the device that filled `cache`, for people.
  std::string tuned_by;
  std::string tuned_on;
  /// The backend's fingerprint, to say what has changed.
  std::string tuned_with;
  Cache::Entries cache;
};

/// Looks only at the start, so a damaged engine file still is one.
bool is_engine_file(const std::string& path);

EngineFile read_engine_file(const std::string& path);
/// `path` says in errors where the content came from. The result does not depend on `content`.
EngineFile parse_engine_file(Bytes content, const std::string& path);
void write_engine_file(const std::string& path, const EngineFile& file);
Bytes serialise(const EngineFile& file);

}  // namespace conrod::engine
