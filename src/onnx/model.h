// An ONNX model as the user wrote it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "base/tensor.h"

namespace conrod::onnx {

/// The fields of a message that mean nothing to a run, such as its doc string and its metadata, as
/// the file encodes them. They are kept to be written back.
using Extras = std::string;

/// Neither a size nor a name means that nothing is known.
struct Dimension {
  std::optional<int64_t> size;
  std::string name;
  Extras extras;
};

/// A declared type. Anything in it may be missing.
struct Type {
  bool optional = false;
  bool sequence = false;
  std::optional<DType> dtype;
  std::optional<std::vector<Dimension>> shape;
  Extras extras;
  /// The whole encoded type if the members above cannot say it, as for a map. It is written back in
  /// their place.
  std::string exotic;
};
/// For example "float32[batch,3,?,?]" or "sequence of int64".
std::string to_string(const Type& type);

struct ValueInfo {
  std::string name;
  Type type;
  Extras extras;
};

struct Graph;

struct Attribute {
  std::variant<std::monostate, int64_t, float, std::string, Tensor, std::shared_ptr<const Graph>,
               Type, std::vector<int64_t>, std::vector<float>, std::vector<std::string>>
      value;
  /// In a function's body: the caller's attribute that this one stands for.
  std::string reference;
  /// ONNX's number for its type. Only one without a `value` needs it.
  int64_t kind = 0;
  Extras extras;
};
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string name;
  std::string op_type;
  /// Empty for the default domain, however the file spells it.
  std::string domain;
  std::string overload;
  /// An empty name is an input or output that was left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  Extras extras;
};

struct Initializer {
  std::string name;
  Tensor value;
  Extras extras;
};

struct Graph {
  std::string name;
  std::vector<Node> nodes;
  std::vector<Initializer> initializers;
  /// As listed, so in old files with the initializers among them.
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> value_infos;
  Extras extras;
};

/// Versions by domain.
using Opsets = std::map<std::string, int64_t, std::less<>>;

struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes defaults;
  std::vector<Node> nodes;
  Opsets opsets;
  Extras extras;
};

/// The files that a model is made of.
struct Files {
  Bytes model;
  /// External weights, by the location that the model gives.
  std::map<std::string, Bytes> weights;
};

struct Model {
  int64_t ir_version = 0;
  std::string producer;
  Opsets opsets;
  Graph graph;
  std::vector<Function> functions;
  std::vector<std::pair<std::string, std::string>> metadata;
  /// What it was read from. An edit leaves them stale: see `with_fresh_files`.
  Files files;
  Extras extras;
};

}  // namespace conrod::onnx
