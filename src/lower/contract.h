// The signature of a custom operator, such as "T[n,c,h,w], T[c] -> T[n,c,h*scale,w*scale]".
// docs/plugins.md gives the grammar.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "ir/ops.h"

namespace conrod::lower {

class Contract {
 public:
  /// An output. A size is missing where only the kernel can tell it.
  struct Result {
    DType dtype;
    std::vector<std::optional<ir::Dim>> shape;
  };
  /// What the names in a size stand for, and where the facts that it relies on go.
  struct Setting {
    /// The integers of the node's attribute of that name.
    FunctionRef<Shape(const std::string& name)> attribute;
    FunctionRef<void(const ir::op::Require&)> require;
    std::map<std::string, ir::Dim> sizes;
  };
  struct Axis {
    enum class Kind : uint8_t { Formula, Free, Several };
    Kind kind = Kind::Formula;
    std::string text;
    bool is_name = false;
    std::function<ir::Dim(const Setting&)> value;
  };
  struct Port {
    /// An element type, or a variable that stands for any one.
    std::string type;
    /// Missing for an input of any shape.
    std::optional<std::vector<Axis>> axes;
  };

  /// Fails, showing where, if `text` is no signature.
  explicit Contract(std::string_view text);

  /// The same for texts that differ only in spaces.
  const std::string& text() const { return text_; }

  /// Whether the inputs' number, element types and ranks are the signature's.
  bool takes(const std::vector<ir::Type>& inputs) const;
  /// For inputs that it takes.
  std::vector<Result> results(const std::vector<ir::Type>& inputs, Setting setting) const;

 private:
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::string text_;
};

/// Reads the two sides of a signature.
std::pair<std::vector<Contract::Port>, std::vector<Contract::Port>> parse_contract(
    std::string_view text);

}  // namespace conrod::lower
