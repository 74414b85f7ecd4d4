#include "tools/verify/expected.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "engine/zip.h"
#include "onnx/reader.h"
#include "tools/npy.h"

namespace conrod::tools {
namespace {

using engine::Port;
using Arrays = std::map<std::string, Bytes>;

Arrays arrays_of(const Bytes& archive) {
  Arrays arrays;
  for (const auto& [name, content] : engine::read_zip(archive)) {
    if (name.ends_with(".npy")) arrays[name.substr(0, name.rfind('.'))] = content;
  }
  CONROD_CHECK(!arrays.empty(), "it holds no numpy arrays\n  write the outputs with numpy.savez");
  return arrays;
}

/// Takes the array called `name`, or the items NAME/0, NAME/1 and so on.
Datum take(Arrays& arrays, const std::string& name, const Port& port) {
  if (const auto array = arrays.extract(name)) return parse_npy(array.mapped(), port.dtype());
  Sequence items;
  while (const auto item = arrays.extract(fmt::format("{}/{}", name, items.size())))
    items.push_back(parse_npy(item.mapped(), port.dtype()));
  return items.empty() ? Datum() : items;
}

class ExpectedReader {
 public:
  explicit ExpectedReader(const std::vector<Port>& ports) : outputs(ports.size()), ports_(ports) {}

  void read(std::optional<size_t> index, const std::string& path, const Bytes& content) {
    if (!index && ports_.size() == 1) index = 0;
    if (engine::first_zip_member(content.view())) return read_archive(index, arrays_of(content));
    CONROD_CHECK(index, "the model has {} outputs\n  say which, as in {}=FILE", ports_.size(),
                 printable(ports_.front().name));
    set(*index, path.ends_with(".pb") ? onnx::parse_tensor(snapshot(content))
                                      : parse_npy(content, ports_[*index].dtype()));
  }

  Data outputs;

 private:
  void read_archive(std::optional<size_t> index, Arrays arrays) {
    if (index) {
      const Port& port = ports_[*index];
      const bool lone = arrays.size() == 1 && !port.declared.sequence;
      Datum found = take(arrays, lone ? std::string(arrays.begin()->first) : port.name, port);
      if (found.index() == 0) refuse(arrays);
      return set(*index, std::move(found));
    }
    for (size_t i = 0; i < ports_.size(); ++i) {
      Datum found = take(arrays, ports_[i].name, ports_[i]);
      if (found.index() == 0) found = take(arrays, fmt::format("arr_{}", i), ports_[i]);
      if (found.index() != 0) set(i, std::move(found));
    }
    if (!arrays.empty()) refuse(arrays);
  }

  [[noreturn]] void refuse(const Arrays& strays) const {
    fail(
        "it has arrays that are named for no output: {}\n  the outputs are {}: rename them, or "
        "give NAME=FILE",
        join(strays, ", ", [](const auto& array) { return in_quotes(array.first); }),
        join(ports_, ", ", [](const Port& port) { return in_quotes(port.name); }));
  }

  void set(size_t index, Datum datum) {
    CONROD_CHECK(outputs[index].index() == 0, "output {} was given already",
                 in_quotes(ports_[index].name));
    outputs[index] = std::move(datum);
  }

  const std::vector<Port>& ports_;
};

}  // namespace

Data read_expected(const engine::Signature& signature, const std::vector<std::string>& arguments) {
  ExpectedReader reader(signature.outputs());
  for (const std::string& argument : arguments) {
    // Both a name and a path may hold '='.
    const auto named = std::ranges::find_if(signature.outputs(), [&](const Port& port) {
      return argument.starts_with(port.name + "=");
    });
    const size_t sign = named != signature.outputs().end() ? named->name.size()
                        : file_exists(argument)            ? std::string::npos
                                                           : argument.find('=');
    std::optional<size_t> index;
    if (sign != std::string::npos) index = signature.output_index(argument.substr(0, sign));
    const std::string path = argument.substr(sign + 1);
    const Bytes content = read_file(path);
    try {
      reader.read(index, path, content);
    } catch (const Error& error) {
      fail("cannot use {}: {}", in_quotes(path), error.what());
    }
  }
  return std::move(reader.outputs);
}

}  // namespace conrod::tools
