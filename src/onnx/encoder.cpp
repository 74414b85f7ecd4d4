// The messages of onnx.proto, whose field numbers these are.
#include "onnx/encoder.h"

#include "base/arithmetic.h"

namespace conrod::onnx {
namespace {

/// Shape inference must find axes and sizes in the model's own file.
constexpr int64_t kSmallestExternal = 1024;

Rope entry(std::string_view key, std::string_view value) {
  Rope out;
  out.text(1, key);
  out.text(2, value);
  return out;
}

Rope wrapped(uint32_t field, const Rope& inner) {
  Rope out;
  out.message(field, inner);
  return out;
}

Rope encode_shape(const std::vector<Dimension>& shape) {
  Rope out;
  for (const Dimension& dim : shape) {
    Rope one;
    dim.size ? one.integer(1, *dim.size) : one.text_if_any(2, dim.name);
    one.append(dim.extras);
    out.message(1, one);
  }
  return out;
}

Rope encode_type(const Type& type) {
  Rope out;
  if (!type.exotic.empty()) {
    out.append(type.exotic);
    return out;
  }
  if (type.dtype || type.shape) {
    Rope tensor;
    tensor.integer(1, type.dtype ? static_cast<int64_t>(*type.dtype) : 0);
    if (type.shape) tensor.message(2, encode_shape(*type.shape));
    out.message(1, tensor);
  }
  if (type.sequence) out = wrapped(4, wrapped(1, out));
  if (type.optional) out = wrapped(9, wrapped(1, out));
  out.append(type.extras);
  return out;
}

void add_value_infos(Rope& out, uint32_t field, const std::vector<ValueInfo>& infos) {
  for (const ValueInfo& info : infos) {
    Rope one;
    one.text(1, info.name);
    if (const Rope type = encode_type(info.type); type.size() > 0) one.message(2, type);
    one.append(info.extras);
    out.message(field, one);
  }
}

void add_opsets(Rope& out, uint32_t field, const Opsets& opsets) {
  for (const auto& [domain, version] : opsets) {
    Rope one;
    one.text(1, domain);
    one.integer(2, version);
    out.message(field, one);
  }
}

void add_texts(Rope& out, uint32_t field, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) out.text(field, text);
}

/// Elements narrower than a byte lie in a stream of bits, lowest first.
Bytes raw_elements(const Tensor& tensor) {
  const int bits = bits_of(tensor.dtype());
  if (bits >= 8) return {tensor.bytes(), tensor.owner()};
  std::string packed;
  unsigned pending = 0;
  int held = 0;
  for (const unsigned element : tensor.values<uint8_t>()) {
    pending |= element << held;
    for (held += bits; held >= 8; held -= 8, pending >>= 8U) packed += static_cast<char>(pending);
  }
  if (held > 0) packed += static_cast<char>(pending);
  return Bytes(std::move(packed));
}

class Encoder {
 public:
  explicit Encoder(std::string location) : location_(std::move(location)) {}

  Encoded encode(const Model& model) {
    Rope out;
    out.integer(1, model.ir_version);
    out.text_if_any(2, model.producer);
    out.message(7, graph(model.graph));
    // Operator sets came with IR version 3.
    if (model.ir_version >= 3 || model.opsets != Opsets{{"", 1}}) add_opsets(out, 8, model.opsets);
    for (const auto& [key, value] : model.metadata) out.message(14, entry(key, value));
    for (const Function& one : model.functions) out.message(25, function(one));
    out.append(model.extras);
    return {std::move(out), std::move(weights_)};
  }

 private:
  Rope tensor(const Initializer& initializer) {
    const Tensor& value = initializer.value;
    Rope out;
    for (const int64_t size : value.shape()) out.integer(1, size);
    out.integer(2, static_cast<int64_t>(value.dtype()));
    out.text_if_any(8, initializer.name);
    if (value.dtype() == DType::String) {
      for (const std::string& text : value.values<std::string>()) out.text(6, text);
    } else {
      add_elements(out, raw_elements(value));
    }
    out.append(initializer.extras);
    return out;
  }

  void add_elements(Rope& out, const Bytes& raw) {
    if (location_.empty() || raw.size() < kSmallestExternal) return out.bytes(9, raw);
    weights_.append(std::string(round_up(weights_.size(), kAlignment) - weights_.size(), '\0'));
    out.message(13, entry("location", location_));
    out.message(13, entry("offset", std::to_string(weights_.size())));
    out.message(13, entry("length", std::to_string(raw.size())));
    out.integer(14, 1);
    weights_.append(raw);
  }

  // Each adds an attribute's value, and gives ONNX's number for its type.

  static int64_t add(Rope& /*out*/, std::monostate /*none*/) { return 0; }
  static int64_t add(Rope& out, float value) {
    out.real(2, value);
    return 1;
  }
  static int64_t add(Rope& out, int64_t value) {
    out.integer(3, value);
    return 2;
  }
  static int64_t add(Rope& out, const std::string& value) {
    out.text(4, value);
    return 3;
  }
  int64_t add(Rope& out, const Tensor& value) {
    out.message(5, tensor({"", value}));
    return 4;
  }
  int64_t add(Rope& out, const std::shared_ptr<const Graph>& value) {
    out.message(6, graph(*value));
    return 5;
  }
  static int64_t add(Rope& out, const std::vector<float>& values) {
    for (const float value : values) out.real(7, value);
    return 6;
  }
  static int64_t add(Rope& out, const std::vector<int64_t>& values) {
    for (const int64_t value : values) out.integer(8, value);
    return 7;
  }
  static int64_t add(Rope& out, const std::vector<std::string>& values) {
    add_texts(out, 9, values);
    return 8;
  }
  static int64_t add(Rope& out, const Type& value) {
    out.message(14, encode_type(value));
    return 13;
  }

  void add_attributes(Rope& out, uint32_t field, const Attributes& attributes) {
    for (const auto& [name, attribute] : attributes) {
      Rope one;
      // The reader made a Constant's sparse value dense.
      const bool was_sparse = name == "sparse_value" && attribute.reference.empty();
      one.text(1, was_sparse ? "value" : name);
      int64_t kind = 0;
      if (attribute.reference.empty()) {
        kind =
            std::visit([&](const auto& value) { return this->add(one, value); }, attribute.value);
      }
      one.integer(20, kind != 0 ? kind : attribute.kind);
      one.text_if_any(21, attribute.reference);
      one.append(attribute.extras);
      out.message(field, one);
    }
  }

  void add_nodes(Rope& out, uint32_t field, const std::vector<Node>& nodes) {
    for (const Node& node : nodes) {
      Rope one;
      add_texts(one, 1, node.inputs);
      add_texts(one, 2, node.outputs);
      one.text_if_any(3, node.name);
      one.text(4, node.op_type);
      add_attributes(one, 5, node.attributes);
      one.text_if_any(7, node.domain);
      one.text_if_any(8, node.overload);
      one.append(node.extras);
      out.message(field, one);
    }
  }

  Rope graph(const Graph& graph) {
    Rope out;
    add_nodes(out, 1, graph.nodes);
    out.text(2, graph.name.empty() ? "graph" : graph.name);
    for (const Initializer& initializer : graph.initializers) out.message(5, tensor(initializer));
    add_value_infos(out, 11, graph.inputs);
    add_value_infos(out, 12, graph.outputs);
    add_value_infos(out, 13, graph.value_infos);
    out.append(graph.extras);
    return out;
  }

  Rope function(const Function& function) {
    Rope out;
    out.text(1, function.name);
    add_texts(out, 4, function.inputs);
    add_texts(out, 5, function.outputs);
    add_nodes(out, 7, function.nodes);
    add_opsets(out, 9, function.opsets);
    out.text(10, function.domain);
    add_attributes(out, 11, function.defaults);
    out.text_if_any(13, function.overload);
    out.append(function.extras);
    return out;
  }

  std::string location_;
  Rope weights_;
};

}  // namespace

Encoded encode(const Model& model, const std::string& location) {
  return Encoder(location).encode(model);
}

}  // namespace conrod::onnx
