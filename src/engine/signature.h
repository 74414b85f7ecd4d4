#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/options.h"
#include "ir/type.h"
#include "lower/lower.h"

namespace conrod::engine {

/// An input or an output of a model.
struct Port {
  std::string name;
  onnx::Type declared;
  /// What lowering found. Where that is opaque, only `declared` says anything.
  ir::Type type;

  std::optional<DType> dtype() const { return type.is_tensor() ? type.dtype : declared.dtype; }
};
/// Its type, such as "float32[batch,3,224,224]".
std::string to_string(const Port& port);

/// What a model takes and gives, and the checks that hold a caller to it.
class Signature {
 public:
  Signature(const onnx::Model& model, const lower::Lowered& lowered);

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }

  /// The model's own notes, by key.
  const std::vector<std::pair<std::string, std::string>>& metadata() const { return metadata_; }

  /// Each fails, listing the real names, if there is none such.
  int input_index(std::string_view name) const;
  int output_index(std::string_view name) const;

  /// Fails unless `inputs` are what the model takes. It allocates nothing when they are.
  void check(const Data& inputs) const;

  /// The symbols that `shapes` settles. Fails unless they fit the model.
  ir::Binding bind(const Shapes& shapes) const;
  /// `bind`, and a guess at the rest: an axis follows the same axis of a given input of equal rank,
  /// and a leading axis is otherwise the batch, or 1. Other axes stay unbound.
  ir::Binding guess(const Shapes& shapes) const;
  /// The symbols of the inputs that `binding` lacks.
  std::vector<std::string> unbound(const ir::Binding& binding) const;

 private:
  /// Two axes that the model gives one name.
  struct Tie {
    int input;
    int axis;
    int first_input;
    int first_axis;
  };

  void check_tie(const Tie& tie, const Shape& shape, const Shape& first_shape) const;

  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Tie> ties_;
  std::vector<std::pair<std::string, std::string>> metadata_;
  /// The inputs of an old file that are really weights.
  ir::Symbols weights_;
};

}  // namespace conrod::engine
