// Changes a model as a model, since changed bytes seldom get past protobuf.
#include <algorithm>
#include <array>

#include "dice.h"
#include "lower/registry.h"
#include "onnx/editing.h"
#include "onnx/reader.h"
#include "onnx/writer.h"
#include "reference/evaluate.h"
#include "targets.h"

namespace conrod::fuzz {
namespace {

using onnx::Graph;
using onnx::Node;

constexpr int64_t kMostElements = 4096;

/// The attributes that each operator was seen with.
std::map<std::string, onnx::Attributes>& seen_attributes() {
  static std::map<std::string, onnx::Attributes> seen;
  return seen;
}

class Mutator {
 public:
  explicit Mutator(uint32_t seed) : dice_(seed) {}

  void change(onnx::Model& model) {
    for (const Node& node : model.graph.nodes) {
      seen_attributes()[node.op_type].insert(node.attributes.begin(), node.attributes.end());
    }
    do {
      if (dice_.one_in(16)) {
        model.producer = std::to_string(dice_.below(1000));
      } else if (dice_.one_in(20)) {
        model.opsets[""] = 1 + dice_.below(lower::kNewestOpset);
      } else if (!model.functions.empty() && dice_.one_in(2)) {
        change(dice_.among(model.functions));
      } else {
        change(model.graph);
      }
    } while (dice_.one_in(2));
  }

  /// Lets `second` read one of the tensors of `first` in place of an input.
  void chain(onnx::Model& first, onnx::Model second) {
    Graph& tail = second.graph;
    onnx::Names names(first.graph);
    onnx::Renaming renaming;
    for (const std::string& name : onnx::defined_names(tail)) renaming[name] = names.fresh(name);
    onnx::rename(tail, renaming);
    if (!tail.inputs.empty() && !first.graph.outputs.empty()) {
      const auto link = tail.inputs.begin() + dice_.below(std::ssize(tail.inputs));
      tail.nodes.push_back({.op_type = "Identity",
                            .inputs = {dice_.among(first.graph.outputs).name},
                            .outputs = {link->name}});
      tail.inputs.erase(link);
    }
    const auto append = [](auto& to, auto& from) { to.insert(to.end(), from.begin(), from.end()); };
    append(first.graph.nodes, tail.nodes);
    append(first.graph.inputs, tail.inputs);
    append(first.graph.initializers, tail.initializers);
    append(first.functions, second.functions);
    first.graph.outputs = tail.outputs;
    first.opsets.merge(second.opsets);
  }

 private:
  void change(onnx::Function& function) {
    Graph body = {.nodes = function.nodes};
    if (body.nodes.empty()) return;
    Node& node = dice_.among(body.nodes);
    if (dice_.one_in(8)) {
      node.op_type = function.name;
      node.domain = function.domain;
    } else {
      change(node, body);
    }
    function.nodes = body.nodes;
  }

  void change(Graph& graph) {
    const int64_t choice = dice_.below(20);
    if (choice < 4 && !graph.initializers.empty()) return change_initializer(graph);
    if (choice < 9 && !graph.inputs.empty()) return change_input(graph);
    if (choice == 9) return change_all_inputs(graph);
    if (choice == 10 && dice_.one_in(2)) return change_list(graph.outputs, {any_name(graph)});
    if (!graph.nodes.empty()) change(dice_.among(graph.nodes), graph);
  }

  void change(Node& node, Graph& graph) {
    if (!onnx::subgraphs(node).empty() && dice_.one_in(2)) {
      return onnx::edit_subgraphs(node, [&](Graph& inner) { change(inner); });
    }
    onnx::Attributes& seen = seen_attributes()[node.op_type];
    switch (dice_.below(12)) {
      case 0: return swap_operator(node);
      case 1: return change_list(node.inputs, dice_.one_in(3) ? "" : any_name(graph));
      case 2: return change_list(node.inputs, new_constant(graph));
      case 3: {
        const std::string name = onnx::Names(graph).fresh("more");
        change_list(node.outputs, dice_.one_in(3) ? "" : name);
        if (std::ranges::count(node.outputs, name) > 0) graph.outputs.push_back({name});
        return;
      }
      case 4:
        if (!node.attributes.empty()) node.attributes.erase(dice_.among(node.attributes).first);
        return;
      default:
        if (!seen.empty()) change(node.attributes.insert(dice_.among(seen)).first->second);
    }
  }

  /// For one of its own family, which is likely to take the same inputs.
  void swap_operator(Node& node) {
    const lower::Family* family = &dice_.among(lower::families());
    for (const lower::Family& each : lower::families()) {
      const bool is_own = std::ranges::count(each.operators, lower::operator_name(node),
                                             &lower::Operator::name) > 0;
      if (is_own && !dice_.one_in(4)) family = &each;
    }
    const std::string_view name = dice_.among(family->operators).name;
    const size_t colons = name.find("::");
    node.domain = colons < name.size() ? name.substr(0, colons) : "";
    node.op_type = colons < name.size() ? name.substr(colons + 2) : name;
    const onnx::Attributes& usual = seen_attributes()[node.op_type];
    node.attributes.insert(usual.begin(), usual.end());
  }

  void change(onnx::Attribute& attribute) {
    auto& value = attribute.value;
    if (auto* number = std::get_if<int64_t>(&value)) {
      *number = dice_.integer();
    } else if (auto* real = std::get_if<float>(&value)) {
      *real = static_cast<float>(dice_.real());
    } else if (auto* integers = std::get_if<Shape>(&value)) {
      change_list(*integers, dice_.integer());
    } else if (auto* reals = std::get_if<std::vector<float>>(&value)) {
      change_list(*reals, static_cast<float>(dice_.real()));
    } else if (auto* texts = std::get_if<std::vector<std::string>>(&value)) {
      change_list(*texts, texts->empty() ? "" : dice_.among(*texts));
    } else if (auto* tensor = std::get_if<Tensor>(&value)) {
      change(*tensor);
    } else if (auto* text = std::get_if<std::string>(&value); text && dice_.one_in(2)) {
      static constexpr std::string_view kMarks = "abij.,->*( ";
      change_list(*text, dice_.among(kMarks));
    }
  }

  template <class List>
  void change_list(List& list, const typename List::value_type item) {
    const int64_t choice = list.empty() ? 0 : dice_.below(10);
    if (choice < 2) {
      list.push_back(item);
    } else if (choice == 2) {
      list.erase(list.begin() + dice_.below(std::ssize(list)));
    } else if (choice == 3) {
      list.assign(dice_.one_in(4) ? 0 : list.size(), item);
    } else {
      dice_.among(list) = item;
    }
  }

  void change(Tensor& tensor) {
    const int64_t choice = tensor.count() == 0 ? 0 : dice_.below(8);
    if (choice < 2) {
      Shape shape = tensor.shape();
      change_list(shape, dice_.one_in(8) ? dice_.integer() : dice_.below(5));
      if (element_count(shape) <= kMostElements)
        tensor = dice_.tensor(tensor.dtype(), shape, false);
    } else if (choice == 2) {
      tensor = reference::convert(tensor, dice_.dtype());
    } else if (tensor.dtype() != DType::String) {
      const Tensor one = reference::convert(
          is_float(tensor.dtype()) ? Tensor::scalar(dice_.real()) : Tensor::scalar(dice_.integer()),
          tensor.dtype());
      tensor = tensor.clone();
      std::ranges::copy(one.bytes(),
                        tensor.data<char>() + dice_.below(tensor.count()) * one.byte_size());
    }
  }

  void change_initializer(Graph& graph) {
    const auto one = graph.initializers.begin() + dice_.below(std::ssize(graph.initializers));
    if (!dice_.one_in(8)) return change(one->value);
    std::vector<onnx::Dimension> shape;
    for (const int64_t size : one->value.shape()) shape.push_back({size});
    graph.inputs.push_back({one->name, {.dtype = one->value.dtype(), .shape = shape}});
    graph.initializers.erase(one);
  }

  onnx::Dimension dimension() {
    if (dice_.one_in(3)) return {.name = dice_.one_in(2) ? "n" : "m"};
    return {dice_.one_in(3) ? dice_.integer() : dice_.below(5)};
  }

  void change_input(Graph& graph) {
    const auto input = graph.inputs.begin() + dice_.below(std::ssize(graph.inputs));
    onnx::Type& type = input->type;
    const int64_t choice = dice_.below(16);
    if (choice < 2) {
      type.dtype = dice_.dtype();
    } else if (choice == 2) {
      (dice_.one_in(2) ? type.sequence : type.optional) ^= true;
    } else if (choice == 3 || !type.shape) {
      type.shape = type.shape ? std::nullopt : std::optional(std::vector<onnx::Dimension>());
    } else if (choice < 7) {
      Shape shape;
      for (const onnx::Dimension& dim : *type.shape) shape.push_back(dim.size.value_or(2));
      if (element_count(shape) > kMostElements) return;
      graph.initializers.push_back(
          {input->name, dice_.tensor(type.dtype.value_or(DType::Int64), shape, dice_.one_in(2))});
      graph.inputs.erase(input);
    } else {
      change_list(*type.shape, dimension());
    }
  }

  /// Changes one size or one type wherever it stands, so that the inputs still fit each other.
  void change_all_inputs(Graph& graph) {
    if (graph.inputs.empty()) return;
    const onnx::Type old = dice_.among(graph.inputs).type;
    if (old.shape && !old.shape->empty() && dice_.one_in(2)) {
      const std::optional<int64_t> size = dice_.among(*old.shape).size;
      const onnx::Dimension fresh = dimension();
      for (onnx::ValueInfo& input : graph.inputs) {
        if (!input.type.shape) continue;
        for (onnx::Dimension& dim : *input.type.shape) dim = dim.size == size ? fresh : dim;
      }
      return;
    }
    const DType fresh = dice_.dtype();
    for (onnx::ValueInfo& input : graph.inputs) {
      if (input.type.dtype == old.dtype) input.type.dtype = fresh;
    }
    for (onnx::Initializer& each : graph.initializers) {
      if (each.value.dtype() == old.dtype) each.value = reference::convert(each.value, fresh);
    }
  }

  std::string any_name(const Graph& graph) {
    const onnx::NameSet names = onnx::defined_names(graph);
    return names.empty() ? "" : *std::next(names.begin(), dice_.below(std::ssize(names)));
  }

  std::string new_constant(Graph& graph) {
    const Shape shape(dice_.below(2), dice_.below(5));
    const DType dtype = dice_.one_in(2) ? DType::Int64 : dice_.dtype();
    graph.initializers.push_back({onnx::Names(graph).fresh("c"), dice_.tensor(dtype, shape, true)});
    return graph.initializers.back().name;
  }

  Dice dice_;
};

onnx::Model parsed(const char* data, size_t size) {
  return onnx::parse_model({Bytes(std::string(data, size))}, "input");
}

/// 0 if it does not fit.
size_t put(const onnx::Model& model, char* out, size_t room) {
  const Bytes content = onnx::serialise(model);
  return content.size() <= room ? content.view().copy(out, room) : 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

size_t LLVMFuzzerMutate(char* data, size_t size, size_t room);

size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t room, unsigned seed) {
  size_t written = 0;
  for (unsigned tries = 0; tries < 3 && written == 0 && seed % 16 != 0; ++tries) {
    attempt([&] {
      onnx::Model model = parsed(data, size);
      Mutator(seed + tries).change(model);
      written = put(model, data, room);
    });
  }
  return written > 0 ? written : LLVMFuzzerMutate(data, size, room);
}

size_t LLVMFuzzerCustomCrossOver(const char* first, size_t first_size, const char* second,
                                 size_t second_size, char* out, size_t room, unsigned seed) {
  size_t written = 0;
  if (seed % 4 != 0) return written;  // long models are slow, and most chains do not fit together
  attempt([&] {
    onnx::Model model = parsed(first, first_size);
    Mutator(seed).chain(model, parsed(second, second_size));
    written = put(model, out, room);
  });
  return written;
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace conrod::fuzz
