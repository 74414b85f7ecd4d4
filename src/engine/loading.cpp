// From an engine file to an engine, and what to say where the file's tuning does not hold.
#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "base/text.h"
#include "base/version.h"
#include "cuda/backend.h"
#include "engine/backends.h"
#include "engine/engine.h"
#include "engine/engine_file.h"
#include "engine/plugin.h"
#include "onnx/reader.h"

namespace conrod::engine {
namespace {

using Facts = std::vector<std::string>;

Facts facts_of(std::string_view release, std::string_view fingerprint) {
  constexpr std::string_view kSeparator = "; ";
  Facts facts = {fmt::format("Conrod {}", release)};
  for (size_t at = 0; at < fingerprint.size();) {
    const size_t end = std::min(fingerprint.find(kSeparator, at), fingerprint.size());
    facts.emplace_back(fingerprint.substr(at, end - at));
    at = end + kSeparator.size();
  }
  return facts;
}

std::string only_in(Facts facts, const Facts& others) {
  std::erase_if(facts, [&](const auto& fact) { return std::ranges::count(others, fact) > 0; });
  return join(facts, ", ", printable);
}

std::string what_changed(const EngineFile& file, const plan::Backend& backend, Loading loading) {
  if (!loading.cached_kernels) return "its cached kernels were left out";
  const Facts then = facts_of(file.tuned_by, file.tuned_with);
  const Facts now = facts_of(version(), backend.fingerprint());
  if (then == now) return "its cache lacks a kernel or a timing that this build of Conrod needs";
  return fmt::format("it was tuned for: {}\n  and here is:      {}", only_in(then, now),
                     only_in(now, then));
}

Imported import_from(onnx::Files files, const std::string& path) {
  return import_saved(onnx::parse_model(std::move(files), path), path);
}

}  // namespace

Engine Engine::load(const std::string& path, const Placement& placement, Loading loading) {
  return load(read_file(path), path, placement, loading);
}

Engine Engine::load(const Bytes& content, const std::string& path, const Placement& placement,
                    Loading loading) {
  EngineFile file = parse_engine_file(content, path);
  if (!loading.cached_kernels) file.cache.clear();

  // A GPU without NVRTC is no use to a build, but it serves an engine that needs nothing compiled.
  if (placement.device == "auto" && !placement.stand_in && cuda::lacks_only_nvrtc()) {
    if (auto engine = as_tuned(file, path, {"cuda"})) return std::move(*engine);
  }
  if (!loading.retune) {
    if (auto engine = as_tuned(file, path, placement)) return std::move(*engine);
    const auto backend = make_backend(file.choices.settled(), placement, std::make_shared<Cache>(),
                                      file.choices.search);
    fail(
        "{} would have to be tuned again, which was ruled out\n  {}\n"
        "  on a machine like this one, load it with tuning allowed and save it again",
        in_quotes(path), what_changed(file, *backend, loading));
  }
  Engine engine(import_from(file.model, path), file.choices, placement, file.cache);
  if (engine.backend().cache().fresh_count() > 0) {
    note(fmt::format("{} was tuned again\n  {}", in_quotes(path),
                     what_changed(file, engine.backend(), loading)));
  }
  return engine;
}

std::optional<Engine> Engine::as_tuned(const EngineFile& file, const std::string& path,
                                       const Placement& placement) {
  const auto cache = std::make_shared<Cache>(Cache::default_folder(), file.cache);
  cache->seal(true);
  try {
    Engine engine(import_from(file.model, path), file.choices, placement, cache);
    cache->seal(false);
    // The CPU asks the cache nothing, but a GPU's tuning is lost on it all the same.
    if (!file.cache.empty() && cache->kept().empty()) return std::nullopt;
    return engine;
  } catch (const Cache::Miss&) {
    return std::nullopt;
  }
}

}  // namespace conrod::engine
