#include "engine/engine_file.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/unavailable.h"
#include "engine/json_depth.h"
#include "engine/json_integers.h"
#include "engine/zip.h"
#include "onnx/reader.h"

namespace conrod::engine {
namespace {

using Json = nlohmann::json;

/// Raised whenever an older release would misread the file. Every older format stays readable.
constexpr int kFormat = 1;
constexpr std::string_view kManifest = "conrod.json";
constexpr std::string_view kModelFolder = "model/";
constexpr std::string_view kCacheFolder = "cache/";

[[noreturn]] void fail_as_damaged(const std::string& path, std::string_view reason) {
  fail("{} is a damaged engine file: {}\n  copy it again, or build it again from the ONNX model",
       in_quotes(path), printable(reason));
}

/// The ONNX reader knows the other files that people mistake for one of ours.
[[noreturn]] void fail_as_other_kind(const std::string& path, const Bytes& content) {
  try {
    onnx::parse_model({.model = content}, path);
  } catch (const Error& error) {
    fail("{} is not a Conrod engine\n  {}", in_quotes(path), error.what());
  }
  fail("{} is an ONNX model, not a Conrod engine\n  build an engine from it", in_quotes(path));
}

/// The model lies beside its weights, so that the unpacked folder loads in any ONNX tool.
std::string model_name(const onnx::Files& files) {
  std::string name = "model.onnx";
  while (files.weights.contains(name)) name.insert(0, "_");
  return name;
}

void write_accuracy(const Choices& choices, Json& manifest) {
  for (const Pin& pin : choices.pins) {
    Json entry = {{"pattern", pin.pattern}, {"precision", pin.precision}};
    if (!pin.reason.empty()) entry["reason"] = pin.reason;
    manifest["pins"].push_back(std::move(entry));
  }
  for (const auto& [name, range] : choices.ranges)
    manifest["ranges"][name] = {range.low, range.high};
  if (!choices.means.empty()) manifest["means"] = choices.means;
  if (const std::optional<Measured>& measured = choices.measured) {
    manifest["measured"] = {{"precision", measured->precision},
                            {"tolerance", measured->tolerance},
                            {"error", measured->error}};
  }
}

void read_accuracy(const Json& manifest, Choices& choices) {
  for (const Json& pin : manifest.value("pins", Json::array())) {
    choices.pins.push_back({pin.at("pattern"), pin.at("precision"), pin.value("reason", "")});
  }
  const Json ranges = manifest.value("ranges", Json::object());
  for (const auto& [name, range] : ranges.items())
    choices.ranges[name] = {range.at(0), range.at(1)};
  choices.means = manifest.value("means", Means());
  if (const auto measured = manifest.find("measured"); measured != manifest.end()) {
    choices.measured = {measured->at("precision"), measured->at("tolerance"),
                        measured->at("error")};
  }
}

std::string manifest_of(const EngineFile& file) {
  Json manifest;
  manifest["format"] = kFormat;
  manifest["model"] = model_name(file.model);
  manifest["precision"] = file.choices.precision;
  manifest["shapes"] = file.choices.shapes;
  const Search& search = file.choices.search;
  if (search.effort != Search().effort) manifest["effort"] = search.effort;
  if (search.workspace) manifest["workspace"] = *search.workspace;
  write_accuracy(file.choices, manifest);
  if (!file.choices.labels.empty()) manifest["labels"] = file.choices.labels;
  manifest["tuned_by"] = file.tuned_by;
  manifest["tuned_on"] = file.tuned_on;
  manifest["tuned_with"] = file.tuned_with;
  try {
    return manifest.dump(2) + "\n";
  } catch (const Json::exception&) {
    fail(
        "cannot save shapes, pins or ranges for a name that is not UTF-8\n  rename the input, node "
        "or tensor");
  }
}

/// Fills in what the manifest holds, and gives the model's name.
std::string read_manifest(const std::string& path, std::string_view text, EngineFile& file) {
  try {
    const Json manifest = Json::parse(text.begin(), text.end());
    const auto integers = [&](const char* key) -> const Json& {
      const Json& value = manifest.at(key);
      if (!has_only_integers(value))
        fail_as_damaged(path, fmt::format("its '{}' is not in 64-bit integers", key));
      return value;
    };
    const auto format = integers("format").get<int64_t>();
    file.tuned_by = manifest.value("tuned_by", "");
    CONROD_CHECK(format <= kFormat,
                 "{} has format {}, which is newer than this release of Conrod can read (up to {})"
                 "\n  it was written by Conrod {}: upgrade, or build it again from the ONNX model",
                 in_quotes(path), format, kFormat, printable(file.tuned_by));
    manifest.at("tuned_on").get_to(file.tuned_on);
    file.tuned_with = manifest.value("tuned_with", file.tuned_on);
    manifest.at("precision").get_to(file.choices.precision);
    integers("shapes").get_to(file.choices.shapes);
    Search& search = file.choices.search;
    search.effort = manifest.value("effort", search.effort);
    if (manifest.contains("workspace")) search.workspace = integers("workspace").get<int64_t>();
    read_accuracy(manifest, file.choices);
    manifest.value("labels", Json::object()).get_to(file.choices.labels);
    return manifest.at("model").get<std::string>();
  } catch (const Json::exception& error) {
    fail_as_damaged(path, fmt::format("its manifest cannot be read ({})", error.what()));
  }
}

std::vector<ZipMember> members_of(const EngineFile& file) {
  const std::string model_folder(kModelFolder);
  std::vector<ZipMember> members = {{std::string(kManifest), Bytes(manifest_of(file))},
                                    {model_folder + model_name(file.model), file.model.model}};
  for (const auto& [location, bytes] : file.model.weights) {
    members.push_back({model_folder + location, bytes});
  }
  for (const auto& [key, answer] : file.cache) {
    members.push_back({std::string(kCacheFolder) + key, answer});
  }
  return members;
}

}  // namespace

bool is_engine_file(const std::string& path) {
  return first_zip_member(peek_file(path, 64)) == kManifest;
}

EngineFile read_engine_file(const std::string& path) {
  return parse_engine_file(read_file(path), path);
}

EngineFile parse_engine_file(Bytes content, const std::string& path) {
  if (first_zip_member(content.view()) != kManifest) fail_as_other_kind(path, content);
  content = snapshot(content);

  std::vector<ZipMember> members;
  try {
    members = read_zip(content);
    CONROD_CHECK(!members.empty(), "it lists no members");
    check_json_depth(members.front().content.view());
  } catch (const Unavailable&) {
    throw;
  } catch (const Error& error) {
    fail_as_damaged(path, error.what());
  }

  EngineFile file;
  const std::string model = read_manifest(path, members.front().content.view(), file);
  for (const auto& [name, bytes] : members) {
    if (name.starts_with(kCacheFolder)) file.cache[name.substr(kCacheFolder.size())] = bytes;
    if (name.starts_with(kModelFolder))
      file.model.weights[name.substr(kModelFolder.size())] = bytes;
  }
  const auto found = file.model.weights.extract(model);
  if (found.empty()) fail_as_damaged(path, "it holds no model");
  file.model.model = found.mapped();
  return file;
}

void write_engine_file(const std::string& path, const EngineFile& file) {
  write_zip(path, members_of(file));
}

Bytes serialise(const EngineFile& file) { return zipped(members_of(file)); }

}  // namespace conrod::engine
