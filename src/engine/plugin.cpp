#include "engine/plugin.h"

#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/loader.h"
#include "base/text.h"
#include "engine/c_kernel.h"
#include "engine/failure.h"
#include "lower/analysis.h"
#include "onnx/reader.h"

namespace conrod::engine {
namespace {

constexpr const char* kEntry = "conrod_plugin";
constexpr const char* kNoEntry =
    "it does not define conrod_plugin\n  include <conrod/plugin.h>, and define that function";

/// Loading a library runs its code, and TensorRT's would fail with words that help nobody.
void check_kind(std::string_view content) {
  const auto holds = [&](std::string_view text) { return content.find(text) != content.npos; };
  CONROD_CHECK(content.starts_with("\177ELF"),
               "it is not a shared library\n  compile it with -shared -fPIC");
  if (holds(kEntry)) return;
  CONROD_CHECK(!holds("nvinfer"),
               "it is written for TensorRT\n"
               "  Conrod has TensorRT's common plugins built in, so first try without it\n"
               "  to port your own, keep its CUDA kernel and replace its classes with one call of "
               "`define`, as docs/plugins.md shows");
  fail("{}", kNoEntry);
}

struct Registry : conrod_registry {
  std::optional<std::string> failure;
};

void define(const conrod_registry* given, const char* name, const char* signature,
            conrod_kernel cpu, conrod_kernel cuda) noexcept {
  auto& registry = *static_cast<Registry*>(const_cast<conrod_registry*>(given));
  try {
    if (!registry.failure) define_c_operator(name, signature, cpu, cuda);
  } catch (const std::exception& failure) {
    registry.failure = describe_failure(failure);
  }
}

}  // namespace

void load_plugin(const std::string& path) {
  const Bytes content = read_file(path);
  try {
    check_kind(content.view());
    const auto entry = reinterpret_cast<decltype(&conrod_plugin)>(load_symbol(path, kEntry));
    CONROD_CHECK(entry != nullptr, "{}", kNoEntry);
    Registry registry{{sizeof(conrod_registry), define}};
    entry(&registry);
    CONROD_CHECK(!registry.failure, "{}", *registry.failure);
  } catch (const Error& error) {
    fail("cannot load the plugin {}: {}", in_quotes(path), error.what());
  }
}

Imported import_saved(onnx::Model model, const std::string& name) {
  const onnx::Files files = model.files;
  try {
    return import_model(std::move(model));
  } catch (const Error&) {
    const lower::Analysis analysis =
        lower::analyse(std::make_shared<onnx::Model>(onnx::parse_model(files, name)));
    std::set<std::string> missing;
    for (const lower::Problem& problem : analysis.problems) {
      if (problem.kind != lower::Problem::Kind::NoSuchOperator) continue;
      missing.insert(problem.source.op_type);
    }
    if (missing.empty()) throw;
    fail(
        "{} needs a plugin that is not loaded, for {}\n"
        "  an engine file holds no plugin's code: first load the one that it was built with, by "
        "--plugin, conrod.load_plugin or @conrod.operator",
        in_quotes(name), join(missing, ", ", in_quotes));
  }
}

}  // namespace conrod::engine
