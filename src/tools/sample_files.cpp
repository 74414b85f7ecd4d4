#include "tools/sample_files.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "engine/zip.h"
#include "onnx/reader.h"
#include "tools/npy.h"
#include "tools/samples.h"
#include "tools/text_file.h"

namespace conrod::tools {
namespace {

using engine::Port;
using engine::ZipMember;

constexpr std::string_view kNpy = ".npy";

/// The arrays of an .npz, under numpy's names for them.
std::vector<ZipMember> read_npz(const Bytes& content) {
  std::vector<ZipMember> arrays;
  for (ZipMember& member : engine::read_zip(content)) {
    CONROD_CHECK(!member.name.ends_with("data.pkl"),
                 "it was written by torch.save\n  use numpy.save(path, tensor.cpu().numpy())");
    if (!is_npy(member.content.view())) continue;
    if (member.name.ends_with(kNpy)) member.name.resize(member.name.size() - kNpy.size());
    arrays.push_back(std::move(member));
  }
  CONROD_CHECK(!arrays.empty(), "it is a zip archive with no numpy arrays in it");
  return arrays;
}

std::string names_of(const std::vector<ZipMember>& arrays) {
  return join(arrays, ", ", [](const ZipMember& array) { return in_quotes(array.name); });
}

/// Empty if there is no array of the port's name.
Datum find_by_name(const std::vector<ZipMember>& arrays, const Port& port) {
  const auto find = [&](const std::string& name) -> std::optional<Tensor> {
    const auto found = std::ranges::find(arrays, name, &ZipMember::name);
    if (found == arrays.end()) return std::nullopt;
    return parse_npy(found->content, port.dtype());
  };
  if (const auto tensor = find(port.name)) return *tensor;
  Sequence items;
  while (const auto item = find(fmt::format("{}/{}", port.name, items.size()))) {
    items.push_back(*item);
  }
  return items.empty() ? Datum() : items;
}

Datum pick_from_npz(const std::vector<ZipMember>& arrays, const Port& port) {
  if (Datum named = find_by_name(arrays, port); named.index() != 0) return named;
  CONROD_CHECK(arrays.size() == 1 || port.declared.sequence, "it has no array {}\n  its arrays: {}",
               in_quotes(port.name), names_of(arrays));
  Sequence items;
  for (const ZipMember& array : arrays) items.push_back(parse_npy(array.content, port.dtype()));
  return port.declared.sequence ? Datum(items) : items.front();
}

/// The shape that holds `count` elements, if the model leaves at most one axis open.
std::optional<Shape> shape_for_count(const ir::Type& type, int64_t count) {
  Shape shape;
  for (const ir::Dim& dim : type.shape) shape.push_back(dim.is_constant() ? dim.value() : -1);
  if (!type.is_tensor() || std::ranges::count(shape, -1) > 1) return std::nullopt;
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = std::max<int64_t>(1, count / std::max<int64_t>(1, element_count(shape)));
  }
  return shape;
}

class InputReader {
 public:
  InputReader(const engine::Signature& signature, const engine::Shapes& shapes,
              const engine::Shapes& tuned, Data& inputs)
      : signature_(signature), shapes_(shapes), tuned_(tuned), inputs_(inputs) {}

  void read(const InputFile& file) {
    const auto& [index, path] = file;
    const Bytes content = read_file(path);
    try {
      if (index) {
        set(*index, parse(ports()[*index], path, content));
      } else if (engine::first_zip_member(content.view()) && ports().size() != 1) {
        set_by_name(read_npz(content));
      } else {
        CONROD_CHECK(ports().size() == 1, "the model has {} inputs\n  say which, as in {}=FILE",
                     ports().size(), ports().empty() ? "NAME" : printable(ports().front().name));
        set(0, parse(ports().front(), path, content));
      }
    } catch (const Error& error) {
      fail("cannot use {}: {}", in_quotes(path), error.what());
    }
  }

 private:
  const std::vector<Port>& ports() const { return signature_.inputs(); }

  void set(int index, Datum datum) {
    CONROD_CHECK(inputs_[index].index() == 0, "input {} was given already",
                 in_quotes(ports()[index].name));
    inputs_[index] = std::move(datum);
  }

  void set_by_name(const std::vector<ZipMember>& arrays) {
    bool any = false;
    for (int i = 0; i < std::ssize(ports()); ++i) {
      if (Datum datum = find_by_name(arrays, ports()[i]); datum.index() != 0) {
        set(i, std::move(datum));
        any = true;
      }
    }
    CONROD_CHECK(any,
                 "none of its arrays is named for an input\n  its arrays: {}\n  the inputs: {}",
                 names_of(arrays),
                 join(ports(), ", ", [](const Port& port) { return in_quotes(port.name); }));
  }

  Datum parse(const Port& port, const std::string& path, const Bytes& content) const {
    CONROD_CHECK(!content.view().starts_with("version https://git-lfs"),
                 "it is a Git LFS pointer, not the data\n  fetch the data with git lfs pull");
    if (engine::first_zip_member(content.view())) return pick_from_npz(read_npz(content), port);
    if (is_npy(content.view()) || has_extension(path, kNpy))
      return parse_npy(content, port.dtype());
    if (has_extension(path, ".pb")) return onnx::parse_tensor(snapshot(content));
    CONROD_CHECK(has_extension(path, ".bin") || has_extension(path, ".raw"),
                 "it is not a .npy, .npz, ONNX .pb or raw .bin file, a picture or a video\n"
                 "  load it in Python, and write it with numpy.save");
    Tensor tensor = parse_raw(port, snapshot(content));
    note(fmt::format("reading {} as {}", in_quotes(path), tensor));
    return tensor;
  }

  Tensor parse_raw(const Port& port, const Bytes& content) const {
    const DType dtype = port.dtype().value_or(DType::String);
    CONROD_CHECK(dtype != DType::String, "raw bytes cannot stand for {}\n  give a .npy file", port);
    const Shape shape = raw_shape(port, content.size() / size_of(dtype));
    const Tensor tensor(dtype, shape, content.data(), content.owner());
    CONROD_CHECK(
        content.size() % size_of(dtype) == 0 && content.size() / size_of(dtype) == tensor.count(),
        "its {} bytes do not fit input {}\n  expected: {}\n"
        "  {} has {} elements of {} bytes: check the file's type and shape",
        content.size(), in_quotes(port.name), port, tensor, tensor.count(), size_of(dtype));
    return tensor;
  }

  Shape raw_shape(const Port& port, int64_t count) const {
    if (shapes_.contains(port.name)) return shapes_.at(port.name);
    if (const auto shape = shape_for_count(port.type, count)) return *shape;
    CONROD_CHECK(tuned_.contains(port.name),
                 "its size does not settle the shape of {}\n  give it with --shape {}=...", port,
                 printable(port.name));
    return tuned_.at(port.name);
  }

  const engine::Signature& signature_;
  const engine::Shapes& shapes_;
  const engine::Shapes& tuned_;
  Data& inputs_;
};

}  // namespace

InputFile split_argument(const engine::Signature& signature, const std::string& argument) {
  // Both a name and a path may hold '='.
  for (int i = 0; i < std::ssize(signature.inputs()); ++i) {
    const std::string prefix = signature.inputs()[i].name + "=";
    if (argument.starts_with(prefix)) return {i, argument.substr(prefix.size())};
  }
  const size_t sign = argument.find('=');
  if (sign == std::string::npos || file_exists(argument)) return {std::nullopt, argument};
  return {signature.input_index(argument.substr(0, sign)), argument.substr(sign + 1)};
}

bool has_tensor_extension(std::string_view path) {
  constexpr std::array kExtensions = {".npy", ".npz", ".pb", ".bin", ".raw"};
  return std::ranges::any_of(kExtensions, [&](auto end) { return has_extension(path, end); });
}

void read_tensors(const engine::Signature& signature, const InputFile& file,
                  const engine::Shapes& shapes, const engine::Shapes& tuned, Data& inputs) {
  InputReader(signature, shapes, tuned, inputs).read(file);
}

Data read_inputs(const engine::Signature& signature, const std::vector<std::string>& arguments,
                 const engine::Shapes& shapes, const engine::Shapes& tuned) {
  SampleStream samples(signature, arguments, shapes, tuned);
  Sample first = samples.next().value();
  if (samples.has_many()) note(fmt::format("using the first sample, {}", in_quotes(first.name)));
  return std::move(first.inputs);
}

void check_output_path(const std::string& path, const engine::Signature& signature) {
  // A name with no extension, such as a pipe's, promises no format.
  const bool names_format = path.find('.', path.rfind('/') + 1) != std::string::npos;
  CONROD_CHECK(!names_format || has_extension(path, ".npz") || has_extension(path, kNpy),
               "cannot write {}: outputs are written in numpy's formats only\n"
               "  end the name in .npz, or in .npy for a single output",
               in_quotes(path));
  const std::vector<Port>& ports = signature.outputs();
  const bool one_tensor =
      ports.size() == 1 && !ports[0].declared.sequence && !ports[0].declared.optional;
  CONROD_CHECK(one_tensor || !has_extension(path, kNpy),
               "{} can hold one tensor, and the model gives more\n  write an .npz",
               in_quotes(path));
  check_writable(path);
}

void OutputFile::add(const engine::Signature& signature, const Data& outputs,
                     const std::string& prefix) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string name = prefix + signature.outputs()[i].name;
    if (const auto* tensor = std::get_if<Tensor>(&outputs[i])) {
      arrays_.push_back({name + ".npy", to_npy(*tensor)});
    } else if (const auto* sequence = std::get_if<Sequence>(&outputs[i])) {
      for (size_t k = 0; k < sequence->size(); ++k) {
        arrays_.push_back({fmt::format("{}/{}.npy", name, k), to_npy((*sequence)[k])});
      }
    }
  }
}

void OutputFile::write(const std::string& path) const {
  if (!has_extension(path, kNpy)) return engine::write_zip(path, arrays_);
  CONROD_CHECK(arrays_.size() == 1, "{} can hold one tensor\n  write an .npz", in_quotes(path));
  AtomicFile file(path);
  file.write(arrays_.front().content.view());
  file.commit();
}

void write_outputs(const std::string& path, const engine::Signature& signature,
                   const Data& outputs) {
  OutputFile file;
  file.add(signature, outputs);
  file.write(path);
}

}  // namespace conrod::tools
