#include "tools/listing.h"

#include "reference/evaluate.h"
#include "tools/check/check.h"
#include "tools/present.h"

namespace conrod::tools {
namespace {

constexpr int64_t kFew = 8;

std::string shown(int64_t value) { return fmt::format("{}", value); }
std::string shown(float value) { return fmt::format("{}", value); }
std::string shown(const ir::Dim& value) { return printable(to_string(value)); }
std::string shown(const onnx::Type& value) { return printable(to_string(value)); }
std::string shown(std::monostate) { return "none"; }

std::string shown(const std::string& value) {
  constexpr size_t kMostLetters = 80;
  return in_quotes(value.substr(0, kMostLetters)) + (value.size() > kMostLetters ? "..." : "");
}

template <class T>
std::string shown(const std::vector<T>& values) {
  const std::span first(values.data(), std::min<size_t>(values.size(), 2 * kFew));
  return fmt::format("[{}{}]", join(first, ",", [](const T& value) { return shown(value); }),
                     first.size() < values.size() ? ",..." : "");
}

template <class T>
std::string elements(const std::vector<T>& values, int rank) {
  return rank == 0 ? shown(values.front()) : shown(values);
}

template <class T>
std::string elements(const Tensor& tensor) {
  const Tensor converted =
      tensor.dtype() == dtype_of<T>() ? tensor : reference::convert(tensor, dtype_of<T>());
  const std::span<T> values = converted.values<T>();
  return elements(std::vector<T>(values.begin(), values.end()), tensor.rank());
}

std::string few_values(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (tensor.rank() > 1 || tensor.count() > kFew) return "";
  if (dtype == DType::String) return elements<std::string>(tensor);
  if (is_float(dtype)) return elements<float>(tensor);
  return is_integer(dtype) || dtype == DType::Bool ? elements<int64_t>(tensor) : "";
}

std::string shown(const Tensor& tensor) {
  const std::string values = few_values(tensor);
  return values.empty() ? to_string(tensor) : values;
}

std::string typed(const Block& block, const std::string& name) {
  if (name.empty()) return "_";
  const std::string type = block.type_text(name);
  return printable(type.empty() ? name : name + ": " + type);
}

/// A constant is shown where it is used, since that is where it means something.
std::string operand(const Block& block, const std::string& name) {
  const Definition* definition = block.definition(name);
  if (definition == nullptr || !definition->is_literal())
    return name.empty() ? "_" : printable(name);
  const std::string values = few_values(block, name);
  return values.empty() ? typed(block, name) : values;
}

std::string line_of(const Site& site) {
  const Block& block = *site.block;
  const onnx::Node& node = *site.node;
  std::vector<std::string> arguments;
  for (const std::string& name : node.inputs) arguments.push_back(operand(block, name));
  for (const auto& [name, value] : attribute_texts(node)) {
    arguments.push_back(printable(name) + "=" + value);
  }
  std::string line = fmt::format(
      "{} = {}({})", join(node.outputs, ", ", [&](const auto& name) { return typed(block, name); }),
      printable(site.source.op_type), join(arguments, ", "));
  if (node.outputs.size() == 1 && node.op_type != "Constant") {
    const std::string values = few_values(block, node.outputs[0]);
    if (!values.empty()) line += " -> " + values;
  }
  return node.name.empty() ? line : line + "  # " + printable(node.name);
}

void list(const Block& block, const std::string& indent, std::string& text) {
  const std::string title = block.owner == nullptr    ? "graph"
                            : block.attribute.empty() ? "function"
                                                      : printable(block.attribute);
  const auto show = [&](const std::string& name) { return typed(block, name); };
  text += fmt::format("{}{}({}) {{\n", indent, title, join(block.inputs, ", ", show));
  for (const Site* site : block.sites) {
    text += fmt::format("{}  {}\n", indent, line_of(*site));
    for (const Block* inner : site->inner) list(*inner, indent + "    ", text);
  }
  text += fmt::format("{0}  return {1}\n{0}}}\n", indent, join(block.outputs, ", ", printable));
}

}  // namespace

std::string few_values(const Block& block, const std::string& name) {
  const Definition* definition = block.definition(name);
  // What holds in one trip of a loop need not hold in the next.
  if (definition == nullptr ||
      (!definition->is_literal() && definition->block->lowerings.size() > 1)) {
    return "";
  }
  if (const Tensor* constant = block.constant(name)) return few_values(*constant);
  const lower::Fact* fact = block.fact(name);
  if (fact == nullptr || !fact->sizes || fact->type.rank() > 1) return "";
  return std::ssize(*fact->sizes) > kFew ? "" : elements(*fact->sizes, fact->type.rank());
}

std::map<std::string, std::string> attribute_texts(const onnx::Node& node) {
  std::map<std::string, std::string> texts;
  for (const auto& entry : node.attributes) {
    const onnx::Attribute& attribute = entry.second;
    const auto add = [&]<class T>(const T& value) {
      if constexpr (!std::is_same_v<T, std::shared_ptr<const onnx::Graph>>) {
        texts[entry.first] =
            attribute.reference.empty() ? shown(value) : "@" + printable(attribute.reference);
      }
    };
    std::visit(add, attribute.value);
  }
  return texts;
}

std::string as_text(const Survey& survey) {
  std::string text = as_text(outline(survey)) + "\n";
  list(survey.top(), "", text);
  return text;
}

}  // namespace conrod::tools
