#include "tools/preprocess/settings.h"

#include "base/error.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"
#include "tools/text_file.h"

namespace conrod::tools {
namespace {

/// A path that does not exist counts too, so that the error is about the file.
bool names_file(const std::string& setting) {
  if (is_bare_step(setting)) return false;
  return file_exists(setting) || (setting.find('=') == std::string::npos &&
                                  setting.find_first_of("./") != std::string::npos);
}

/// A folder is a model as Hugging Face lays it out.
std::string file_in(const std::string& path) {
  if (!is_folder(path)) return path;
  const std::string usual = path + "/preprocessor_config.json";
  const std::string timm = path + "/config.json";
  return !file_exists(usual) && file_exists(timm) ? timm : usual;
}

Recipe read_recipe_file(const std::string& path) {
  const Bytes content = read_file(path);
  try {
    const std::string_view text = text_in(content.view());
    CONROD_CHECK(!text.empty(), "it is empty");
    if (text.starts_with('{') || has_extension(path, ".json")) return parse_hugging_face(text);
    if (is_deepstream(text)) return parse_deepstream(text);
    Recipe recipe;
    apply_steps(recipe, text);
    return recipe;
  } catch (const Error& error) {
    fail("cannot take preprocessing from {}: {}", in_quotes(path), error.what());
  }
}

}  // namespace

Recipe read_recipe(const std::vector<std::string>& settings) {
  std::vector<std::string> files;
  std::vector<std::string> steps;
  for (const std::string& each : settings) (names_file(each) ? files : steps).push_back(each);
  CONROD_CHECK(files.size() <= 1,
               "preprocessing comes from one file, and there are {}\n"
               "  of DeepStream's two, give nvdspreprocess's; steps can override a file",
               join(files, " and ", in_quotes));
  Recipe recipe = files.empty() ? Recipe() : read_recipe_file(file_in(files.front()));
  for (const std::string& each : steps) {
    try {
      CONROD_CHECK(!trimmed(each).empty(), "it is empty\n  give steps, a preset or a file");
      apply_steps(recipe, each);
    } catch (const Error& error) {
      fail("cannot use the preprocessing {}: {}", in_quotes(each), error.what());
    }
  }
  return recipe;
}

}  // namespace conrod::tools
