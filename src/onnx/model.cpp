#include "onnx/model.h"

#include "base/text.h"

namespace conrod::onnx {

std::string to_string(const Type& type) {
  std::string text = type.optional ? "optional " : "";
  if (type.sequence) text += "sequence of ";
  text += type.dtype ? to_string(*type.dtype) : "any";
  if (!type.shape) return text;
  const auto show = [](const Dimension& dim) {
    return dim.size ? std::to_string(*dim.size) : dim.name.empty() ? "?" : printable(dim.name);
  };
  return fmt::format("{}[{}]", text, join(*type.shape, ",", show));
}

}  // namespace conrod::onnx
