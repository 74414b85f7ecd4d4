// The messages of onnx.proto, whose field numbers these are.
#include "onnx/messages.h"

#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace conrod::onnx {
namespace {

void check_depth(int depth) {
  CONROD_CHECK(depth <= limits::kNesting,
               "its parts nest more than {} deep\n  export it with fewer nested subgraphs",
               limits::kNesting);
}

void count_part(const Storage& storage) {
  CONROD_CHECK(++storage.parts <= limits::kParts,
               "it has more than {} declared tensors, weights, attributes and functions\n"
               "  export what repeats as a Loop, or cut the model into parts",
               limits::kParts);
}

std::string read_domain(Message& message) {
  std::string domain = message.text();
  return domain == "ai.onnx" ? "" : domain;
}

Dimension read_dimension(Message message, const Storage& storage) {
  CONROD_CHECK(++storage.axes <= limits::kDeclaredAxes,
               "it declares more than {} axes\n  export it without the shapes of inner tensors",
               limits::kDeclaredAxes);
  Dimension dim;
  while (message.next()) {
    switch (message.field()) {
      case 1: dim.size = message.integer(); break;
      case 2: dim.name = message.text(); break;
      default: message.keep(dim.extras);
    }
  }
  // Several exporters write -1 for a free size.
  if (dim.size && *dim.size < 0) dim.size.reset();
  return dim;
}

std::vector<Dimension> read_shape(Message message, const Storage& storage) {
  std::vector<Dimension> shape;
  while (message.next()) {
    message.field() == 1 ? shape.push_back(read_dimension(message.message(), storage))
                         : message.skip();
  }
  return shape;
}

void read_tensor_type(Message message, const Storage& storage, Type& type) {
  while (message.next()) {
    switch (message.field()) {
      case 1: type.dtype = dtype_numbered(message.integer()); break;
      case 2: type.shape = read_shape(message.message(), storage); break;
      default: message.skip();
    }
  }
}

bool read_layers(Message message, const Storage& storage, Type& type, int depth);

bool read_element_type(Message message, const Storage& storage, Type& type, int depth) {
  bool is_plain = true;
  while (message.next()) {
    if (message.field() == 1) {
      is_plain &= read_layers(message.message(), storage, type, depth + 1);
    } else {
      message.skip();
    }
  }
  return is_plain;
}

/// False if `type` cannot say all that the message does.
bool read_layers(Message message, const Storage& storage, Type& type, int depth) {
  check_depth(depth);
  bool is_plain = true;
  while (message.next()) {
    switch (message.field()) {
      case 1: read_tensor_type(message.message(), storage, type); break;
      case 4:
        is_plain &= !std::exchange(type.sequence, true);
        is_plain &= read_element_type(message.message(), storage, type, depth);
        break;
      case 6: message.keep(type.extras); break;
      case 9:
        is_plain &= !std::exchange(type.optional, true) && !type.sequence;
        is_plain &= read_element_type(message.message(), storage, type, depth);
        break;
      default: is_plain = false; message.skip();
    }
  }
  return is_plain;
}

Type read_type(std::string_view encoded, const Storage& storage) {
  Type type;
  if (!read_layers(Message(encoded), storage, type, 0)) type.exotic = encoded;
  return type;
}

ValueInfo read_value_info(Message message, const Storage& storage) {
  count_part(storage);
  ValueInfo info;
  while (message.next()) {
    switch (message.field()) {
      case 1: info.name = message.text(); break;
      case 2: info.type = read_type(message.bytes(), storage); break;
      default: message.keep(info.extras);
    }
  }
  return info;
}

void read_opset(Message message, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  while (message.next()) {
    switch (message.field()) {
      case 1: domain = read_domain(message); break;
      case 2: version = message.integer(); break;
      default: message.skip();
    }
  }
  opsets[domain] = std::max(opsets[domain], version);
}

/// What the attribute holds, after making that a `T`.
template <class T>
T& held(Attribute& attribute) {
  T* value = std::get_if<T>(&attribute.value);
  return value != nullptr ? *value : attribute.value.emplace<T>();
}

/// A writer may leave out a value that is zero or empty.
void give_default(Attribute& attribute) {
  switch (attribute.kind) {
    case 1: held<float>(attribute); break;
    case 2: held<int64_t>(attribute); break;
    case 3: held<std::string>(attribute); break;
    case 6: held<std::vector<float>>(attribute); break;
    case 7: held<std::vector<int64_t>>(attribute); break;
    case 8: held<std::vector<std::string>>(attribute); break;
    default: break;
  }
}

Graph read_graph(Message message, const Storage& storage, int depth);

void read_attribute(Message message, const Storage& storage, int depth, Attributes& attributes) {
  count_part(storage);
  std::string name;
  Attribute attribute;
  while (message.next()) {
    switch (message.field()) {
      case 1: name = message.text(); break;
      case 2: held<float>(attribute) = message.real(); break;
      case 3: held<int64_t>(attribute) = message.integer(); break;
      case 4: held<std::string>(attribute) = message.text(); break;
      case 5: held<Tensor>(attribute) = read_tensor(message.message(), storage).value; break;
      case 6:
        attribute.value =
            std::make_shared<const Graph>(read_graph(message.message(), storage, depth + 1));
        break;
      case 7: message.append(held<std::vector<float>>(attribute)); break;
      case 8: message.append(held<std::vector<int64_t>>(attribute)); break;
      case 9: held<std::vector<std::string>>(attribute).push_back(message.text()); break;
      case 14: attribute.value = read_type(message.bytes(), storage); break;
      case 20: attribute.kind = message.integer(); break;
      case 21: attribute.reference = message.text(); break;
      case 22: attribute.value = read_sparse_tensor(message.message(), storage).value; break;
      default: message.keep(attribute.extras);
    }
  }
  if (attribute.value.index() == 0) give_default(attribute);
  attributes.insert_or_assign(std::move(name), std::move(attribute));
}

Node read_node(Message message, const Storage& storage, int depth) {
  CONROD_CHECK(++storage.nodes <= limits::kNodes,
               "it has more than {} nodes\n"
               "  export what repeats as a Loop, or cut the model into parts",
               limits::kNodes);
  Node node;
  while (message.next()) {
    switch (message.field()) {
      case 1: node.inputs.push_back(message.text()); break;
      case 2: node.outputs.push_back(message.text()); break;
      case 3: node.name = message.text(); break;
      case 4: node.op_type = message.text(); break;
      case 5: read_attribute(message.message(), storage, depth, node.attributes); break;
      case 7: node.domain = read_domain(message); break;
      case 8: node.overload = message.text(); break;
      default: message.keep(node.extras);
    }
  }
  return node;
}

Graph read_graph(Message message, const Storage& storage, int depth) {
  check_depth(depth);
  Graph graph;
  while (message.next()) {
    switch (message.field()) {
      case 1: graph.nodes.push_back(read_node(message.message(), storage, depth)); break;
      case 2: graph.name = message.text(); break;
      case 5:
        count_part(storage);
        graph.initializers.push_back(read_tensor(message.message(), storage));
        break;
      case 11: graph.inputs.push_back(read_value_info(message.message(), storage)); break;
      case 12: graph.outputs.push_back(read_value_info(message.message(), storage)); break;
      case 13: graph.value_infos.push_back(read_value_info(message.message(), storage)); break;
      case 15:
        count_part(storage);
        graph.initializers.push_back(read_sparse_tensor(message.message(), storage));
        break;
      default: message.keep(graph.extras);
    }
  }
  return graph;
}

Function read_function(Message message, const Storage& storage) {
  count_part(storage);
  Function function;
  while (message.next()) {
    switch (message.field()) {
      case 1: function.name = message.text(); break;
      case 4: function.inputs.push_back(message.text()); break;
      case 5: function.outputs.push_back(message.text()); break;
      case 7: function.nodes.push_back(read_node(message.message(), storage, 0)); break;
      case 9: read_opset(message.message(), function.opsets); break;
      case 10: function.domain = read_domain(message); break;
      case 11: read_attribute(message.message(), storage, 0, function.defaults); break;
      case 13: function.overload = message.text(); break;
      default: message.keep(function.extras);
    }
  }
  return function;
}

}  // namespace

std::optional<Model> read_model_message(const Storage& storage) {
  Model model;
  bool has_graph = false;
  for (Message message(storage.file.view()); message.next();) {
    switch (message.field()) {
      case 1: model.ir_version = message.integer(); break;
      case 2: model.producer = message.text(); break;
      case 7:
        model.graph = read_graph(message.message(), storage, 0);
        has_graph = true;
        break;
      case 8: read_opset(message.message(), model.opsets); break;
      case 14:
        count_part(storage);
        model.metadata.push_back(read_entry(message.message()));
        break;
      case 25: model.functions.push_back(read_function(message.message(), storage)); break;
      default: message.keep(model.extras);
    }
  }
  return has_graph ? std::optional(std::move(model)) : std::nullopt;
}

}  // namespace conrod::onnx
