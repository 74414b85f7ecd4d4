// Engine files, through a load and runs.
#include "engine/zip.h"
#include "targets.h"
#include "tools/present.h"
#include "tools/tensorrt/profile.h"

namespace conrod::fuzz {
namespace {

/// Changed bytes fail their checksum. So an input that is no archive stands for a sound one: it
/// holds the manifest, a zero byte and the model.
Bytes as_archive(const Bytes& content) {
  const size_t zero = content.view().find('\0');
  if (content.view().starts_with("PK") || zero == std::string_view::npos) return content;
  const auto end = static_cast<int64_t>(zero);
  return engine::zipped({{"conrod.json", content.slice(0, end)},
                         {"model/model.onnx", content.slice(end + 1, content.size() - end - 1)}});
}

}  // namespace

void engine_file(const Bytes& content) {
  const engine::Engine engine = engine::Engine::load(as_archive(content), "input", one_core());
  run_briefly(engine, "");
  attempt([&] { tools::tensorrt::envelope_of(engine.choices()); });
  tools::as_text(engine);
  tools::as_json(engine);
  engine.serialise();
}

}  // namespace conrod::fuzz
