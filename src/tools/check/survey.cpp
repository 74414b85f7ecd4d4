#include "tools/check/survey.h"

#include <algorithm>

#include "base/limits.h"
#include "lower/registry.h"

namespace conrod::tools {
namespace {

auto key_of(const ir::Source& source) {
  return std::tuple(source.name, source.op_type, source.number, source.graph_size);
}

/// The lowerings of one of the site's subgraphs or, with no `graph`, of its function's body.
std::vector<const lower::Facts*> lowerings_inside(const Site& site, const onnx::Graph* graph) {
  std::vector<const lower::Facts*> found;
  for (const lower::Facts* outer : site.block->lowerings) {
    const auto inner = outer->inner.find(site.node);
    if (inner == outer->inner.end()) continue;
    for (const lower::Facts& facts : inner->second) {
      if (facts.graph == graph) found.push_back(&facts);
    }
  }
  return found;
}

const Site* follow(const Block& block, std::span<const ir::Source> path) {
  const size_t index = path.front().number - 1;
  if (index >= block.sites.size()) return nullptr;
  const Site* site = block.sites[index];
  if (key_of(site->source) != key_of(path.front())) return nullptr;
  if (path.size() == 1) return site;
  for (const Block* inner : site->inner) {
    if (const Site* found = follow(*inner, path.subspan(1))) return found;
  }
  return nullptr;
}

std::optional<ir::Type> as_tensor_type(const onnx::Type& declared, const std::string& name) {
  if (declared.sequence || declared.optional || !declared.dtype || !declared.shape) return {};
  ir::Type type{*declared.dtype};
  for (const onnx::Dimension& dim : *declared.shape) {
    const std::string symbol =
        dim.name.empty() ? fmt::format("{}.{}", name, type.rank()) : dim.name;
    type.shape.push_back(dim.size ? ir::Dim(*dim.size) : ir::Dim::symbol(symbol));
  }
  return type;
}

}  // namespace

std::vector<ir::Source> Site::path() const {
  std::vector<ir::Source> path;
  for (const Site* at = this; at != nullptr; at = at->block->owner) path.push_back(at->source);
  std::ranges::reverse(path);
  return path;
}

const Definition* Block::definition(const std::string& name) const {
  if (const auto found = definitions.find(name); found != definitions.end()) return &found->second;
  return attribute.empty() ? nullptr : owner->block->definition(name);
}

const lower::Fact* Block::fact(const std::string& name) const {
  const Definition* found = definition(name);
  if (found == nullptr) return nullptr;
  for (const lower::Facts* facts : found->block->lowerings) {
    if (const lower::Fact* known = facts->find(name)) return known;
  }
  return nullptr;
}

const Tensor* Block::constant(const std::string& name) const {
  const lower::Fact* known = fact(name);
  if (known != nullptr && known->constant) return &*known->constant;
  const Definition* found = definition(name);
  if (found == nullptr || !found->is_literal()) return nullptr;
  if (found->maker == nullptr) return found->initializer;
  const onnx::Attributes& attributes = found->maker->node->attributes;
  const auto value = attributes.find("value");
  return value != attributes.end() ? std::get_if<Tensor>(&value->second.value) : nullptr;
}

std::optional<ir::Type> Block::type(const std::string& name) const {
  const lower::Fact* known = fact(name);
  if (known != nullptr && known->type.is_tensor()) return known->type;
  if (const Tensor* value = constant(name)) return ir::Type::of(*value);
  const Definition* found = definition(name);
  if (found == nullptr || found->declared == nullptr) return {};
  return as_tensor_type(*found->declared, name);
}

std::string Block::type_text(const std::string& name) const {
  const lower::Fact* known = fact(name);
  if (known != nullptr && known->type.is_tensor()) return to_string(known->type);
  if (const Tensor* value = constant(name)) return to_string(*value);
  const Definition* found = definition(name);
  return found != nullptr && found->declared != nullptr ? to_string(*found->declared) : "";
}

Survey::Survey(onnx::Model model)
    : analysis_(lower::analyse(std::make_shared<const onnx::Model>(std::move(model)))) {
  analysis_.lowered.graph.remove_dead_nodes();
  for (const onnx::Function& function : analysis_.model->functions) {
    functions_[{function.name, function.domain, function.overload}] = &function;
  }
  Block& block = add_block(nullptr, "");
  block.lowerings = {&analysis_.facts};
  add_graph(block, analysis_.model->graph);
}

const Site* Survey::find(const ir::Source& source) const {
  const auto found = by_source_.find(key_of(source));
  return found != by_source_.end() ? found->second : nullptr;
}

const Site* Survey::find(const std::vector<ir::Source>& path) const {
  return path.empty() ? nullptr : follow(top(), path);
}

std::optional<engine::Signature> Survey::signature() const {
  if (!analysis_.builds()) return std::nullopt;
  return engine::Signature(model(), analysis_.lowered);
}

void Survey::check_shapes(const std::vector<engine::Shapes>& shapes) const {
  if (const std::optional<engine::Signature> ports = signature()) {
    for (const engine::Shapes& each : shapes) ports->bind(each);
  }
}

Block& Survey::add_block(const Site* owner, std::string attribute) {
  return blocks_.emplace_back(Block{static_cast<int>(blocks_.size()), owner, std::move(attribute)});
}

void Survey::add_graph(Block& block, const onnx::Graph& graph) {
  for (const onnx::Initializer& weight : graph.initializers) {
    block.definitions[weight.name] = {.initializer = &weight.value, .block = &block};
  }
  for (const onnx::ValueInfo& input : graph.inputs) {
    const Definition definition = {.declared = &input.type, .block = &block};
    if (block.definitions.emplace(input.name, definition).second) {
      block.inputs.push_back(input.name);
    }
  }
  add_nodes(block, graph.nodes);
  for (const auto* list : {&graph.value_infos, &graph.outputs}) {
    for (const onnx::ValueInfo& value : *list) {
      const auto found = block.definitions.find(value.name);
      if (found != block.definitions.end()) found->second.declared = &value.type;
    }
  }
  for (const onnx::ValueInfo& output : graph.outputs) block.outputs.push_back(output.name);
}

void Survey::add_function(Block& block, const onnx::Function& function) {
  for (const std::string& input : function.inputs) block.definitions[input] = {.block = &block};
  block.inputs = function.inputs;
  block.outputs = function.outputs;
  add_nodes(block, function.nodes);
}

void Survey::add_nodes(Block& block, const std::vector<onnx::Node>& nodes) {
  for (const onnx::Node& node : nodes) {
    const ir::Source source = {node.name, lower::operator_name(node),
                               static_cast<int>(block.sites.size()) + 1,
                               static_cast<int>(nodes.size())};
    Site& site = sites_.emplace_back(Site{static_cast<int>(sites_.size()), &node, source, &block});
    block.sites.push_back(&site);
    if (!block.lowerings.empty()) by_source_.emplace(key_of(source), &site);
    for (const std::string& name : node.outputs) {
      if (!name.empty()) block.definitions.emplace(name, Definition{&site, {}, {}, &block});
    }
    add_inner(site);
  }
}

void Survey::add_inner(Site& site) {
  const onnx::Node& node = *site.node;
  const auto open = [&](const std::string& attribute, const onnx::Graph* graph) -> Block& {
    Block& block = add_block(&site, attribute);
    block.lowerings = lowerings_inside(site, graph);
    site.inner.push_back(&block);
    return block;
  };
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value)) {
      add_graph(open(name, graph->get()), **graph);
    }
  }
  // "then_branch" reads better before "else_branch".
  if (node.op_type == "If") std::ranges::reverse(site.inner);
  const auto called = functions_.find({node.op_type, node.domain, node.overload});
  site.calls_function = called != functions_.end();
  if (site.calls_function && called->second != nullptr &&
      std::ssize(site.path()) <= limits::kNesting) {
    add_function(open("", nullptr), *std::exchange(called->second, nullptr));
  }
}

}  // namespace conrod::tools
