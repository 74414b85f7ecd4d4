#include "onnx/reader.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "onnx/lookalikes.h"
#include "onnx/messages.h"

namespace conrod::onnx {
namespace {

using Loader = FunctionRef<Bytes(const std::string& location)>;

/// A model must not be able to read any file that its user can. Links may lead only to the model's
/// folder or to where the model's own file really lies, as they do in a Hugging Face cache.
std::string find_weights(const std::string& model_path, const std::string& location) {
  const auto expect_inside = [&](bool inside) {
    CONROD_CHECK(inside,
                 "its weights are in {}, which leads outside the model's folder\n"
                 "  keep weights in the model's folder, and name them relative to it",
                 in_quotes(location));
  };
  expect_inside(!location.starts_with('/') && location.find('\0') == std::string::npos &&
                ("/" + location + "/").find("/../") == std::string::npos);
  const std::string path = parent_folder(model_path) + location;
  CONROD_CHECK(file_exists(path),
               "its weights are in {}, which is missing\n"
               "  copy that file too: it was written together with the model",
               in_quotes(path));
  const std::string target = without_links(path);
  const std::string folder = without_links(parent_folder(model_path));
  expect_inside(target.starts_with(folder == "/" ? folder : folder + "/") ||
                target.starts_with(parent_folder(without_links(model_path))));
  CONROD_CHECK(is_regular_file(target),
               "its weights are in {}, which is not a plain file\n  export the model again",
               in_quotes(path));
  return target;
}

/// Writers put the IR version first, as a small number in field 1.
bool starts_like_a_model(std::string_view content) {
  return content.size() >= 2 && content[0] == '\x08' && content[1] > 0 && content[1] < 32;
}

[[noreturn]] void refuse(std::string_view content, const std::string& name, bool ends_early) {
  if (!starts_like_a_model(content)) {
    refuse_lookalike(content, name);
    fail("{} is not an ONNX model\n  give a file that an ONNX exporter wrote", name);
  }
  CONROD_CHECK(!ends_early,
               "{} is truncated: it ends after {} bytes, in the middle of the model\n"
               "  download or copy it again",
               name, content.size());
  fail("{} is damaged, or is not an ONNX model\n  download, copy or export it again", name);
}

Model parse(Files files, const std::string& source, Loader load) {
  const std::string name = in_quotes(source);
  const auto external = [&](const std::string& location) {
    auto found = files.weights.find(location);
    if (found == files.weights.end()) found = files.weights.emplace(location, load(location)).first;
    return found->second;
  };
  const std::string_view content = files.model.view();
  std::optional<Model> model;
  try {
    model = read_model_message({files.model, external});
  } catch (const protozero::end_of_buffer_exception&) {
    refuse(content, name, true);
  } catch (const protozero::exception&) {
    refuse(content, name, false);
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
  // Operator sets, which came with IR version 3, are written after the graph.
  if (!model || (model->opsets.empty() && model->ir_version >= 3)) refuse(content, name, true);
  if (model->opsets.empty()) model->opsets[""] = 1;
  model->files = std::move(files);
  return std::move(*model);
}

Bytes no_folder(const std::string& location) {
  fail("its weights are in {}, a file of their own\n  give the model's path in place of its bytes",
       in_quotes(location));
}

}  // namespace

Model read_model(const std::string& path) {
  // An engine keeps its model, whatever becomes of the files.
  Bytes content = snapshot(read_file(path));
  std::map<std::string, Bytes> copies;  // one file may have any number of names
  return parse({std::move(content)}, path, [&](const std::string& location) {
    const auto [entry, added] = copies.try_emplace(find_weights(path, location));
    if (added) entry->second = snapshot(read_file(entry->first));
    refuse_lfs_pointer(entry->second.view(), in_quotes(parent_folder(path) + location));
    return entry->second;
  });
}

Model parse_model(Files files, const std::string& name) {
  return parse(std::move(files), name, &no_folder);
}

Tensor parse_tensor(const Bytes& bytes) {
  try {
    return read_tensor(Message(bytes.view()), {bytes, &no_folder}).value;
  } catch (const protozero::exception&) {
    fail("it is truncated, or is not an ONNX tensor");
  }
}

}  // namespace conrod::onnx
