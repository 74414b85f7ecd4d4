#include "tools/preprocess/preprocess.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "engine/imported.h"
#include "onnx/writer.h"
#include "reference/interpreter.h"
#include "tools/preprocess/nodes.h"
#include "tools/preprocess/settings.h"
#include "tools/preprocess/settle.h"

namespace conrod::tools {
namespace {

using onnx::ValueInfo;

constexpr const char* kDomain = "conrod.preprocess";
constexpr int64_t kOldestOpset = 13;
constexpr int64_t kFirstIrWithFunctions = 8;

std::string metadata_key(const std::string& input) { return fmt::format("{}:{}", kDomain, input); }

template <class Items>
bool has_name(const Items& items, const std::string& name) {
  return std::ranges::any_of(items, [&](const auto& item) { return item.name == name; });
}

void rename_reads(onnx::Graph& graph, const std::string& from, const std::string& to) {
  for (onnx::Node& node : graph.nodes) {
    std::ranges::replace(node.inputs, from, to);
    for (auto& [name, attribute] : node.attributes) {
      auto* inner = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value);
      if (inner == nullptr) continue;
      if (has_name((*inner)->inputs, from) || has_name((*inner)->initializers, from)) continue;
      onnx::Graph copy = **inner;
      rename_reads(copy, from, to);
      *inner = std::make_shared<const onnx::Graph>(std::move(copy));
    }
  }
  for (auto* values : {&graph.outputs, &graph.value_infos}) {
    for (ValueInfo& value : *values) value.name = value.name == from ? to : value.name;
  }
}

std::string unused_name(const onnx::Graph& graph, std::string name) {
  const auto makes = [&](const onnx::Node& node) {
    return std::ranges::count(node.outputs, name) > 0;
  };
  while (has_name(graph.inputs, name) || has_name(graph.initializers, name) ||
         std::ranges::any_of(graph.nodes, makes)) {
    name += '_';
  }
  return name;
}

std::vector<ValueInfo*> choose_inputs(onnx::Graph& graph, const std::vector<std::string>& names) {
  std::vector<ValueInfo*> all;
  for (ValueInfo& input : graph.inputs) {
    if (!has_name(graph.initializers, input.name)) all.push_back(&input);
  }
  const std::string listed = join(all, ", ", [](const ValueInfo* input) {
    return fmt::format("{} {}", in_quotes(input->name), input->type);
  });
  std::vector<ValueInfo*> chosen = all;
  if (!names.empty()) {
    for (const std::string& name : names) {
      CONROD_CHECK(std::ranges::count(all, name, &ValueInfo::name) > 0,
                   "the preprocessing is for {}, and the model has no such input\n"
                   "  its inputs: {}\n  name one with input=",
                   in_quotes(name), listed);
    }
    std::erase_if(chosen, [&](auto* input) { return std::ranges::count(names, input->name) == 0; });
  } else if (all.size() > 1) {
    std::erase_if(chosen, [](const ValueInfo* input) {
      return guess_layout(input->type).size() < 4 || input->type.dtype == DType::Bool;
    });
    // Beside a colour picture, one channel is a mask or a depth map.
    const auto has_colour = [](const ValueInfo* input) {
      return (*input->type.shape)[guess_layout(input->type).find('c')].size == 3;
    };
    if (std::ranges::any_of(chosen, has_colour)) std::erase_if(chosen, std::not_fn(has_colour));
  }
  CONROD_CHECK(!chosen.empty(),
               "no input of the model is shaped like pictures\n  its inputs: {}\n"
               "  name one with input=, and its axes with layout=",
               listed.empty() ? "none" : listed);
  return chosen;
}

/// `prefix` keeps the open axes of two inputs apart.
onnx::Type frames_type(const Recipe& recipe, const onnx::Type& input, const std::string& prefix) {
  const auto own = [&](char letter) {
    const size_t folded = recipe.layout.size() - input.shape->size();
    return input.shape->at(letter == 'n' ? recipe.layout.find('n')
                                         : recipe.layout.find(letter) - folded);
  };
  const bool keeps_size = recipe.fit == Recipe::Fit::None && !recipe.crop;
  std::vector<onnx::Dimension> shape;
  if (recipe.has_axis('n')) shape.push_back(own('n'));
  if (recipe.has_axis('t')) shape.push_back(recipe.clip ? onnx::Dimension{recipe.clip} : own('t'));
  shape.push_back(keeps_size ? own('h') : onnx::Dimension{.name = prefix + "_height"});
  shape.push_back(keeps_size ? own('w') : onnx::Dimension{.name = prefix + "_width"});
  shape.push_back({channel_count(*recipe.source)});
  return {.dtype = DType::UInt8, .shape = shape};
}

/// The nodes are a function's, which has an opset of its own, so the model's may be of any age.
void put_in_front(onnx::Model& model, ValueInfo& input, const Recipe& recipe,
                  const std::string& prefix) {
  onnx::Function function = preprocessing_function(recipe, input.type);
  const auto earlier = std::ranges::count(model.functions, kDomain, &onnx::Function::domain);
  function.name = earlier == 0 ? "Preprocess" : fmt::format("Preprocess{}", earlier + 1);
  function.domain = kDomain;
  function.opsets[""] =
      std::max(kOldestOpset, model.opsets.contains("") ? model.opsets.at("") : kOldestOpset);

  const std::string result = unused_name(model.graph, input.name + "/preprocessed");
  rename_reads(model.graph, input.name, result);
  model.graph.nodes.insert(model.graph.nodes.begin(), {.name = input.name + "/preprocess",
                                                       .op_type = function.name,
                                                       .domain = kDomain,
                                                       .inputs = {input.name},
                                                       .outputs = {result}});
  input.type = frames_type(recipe, input.type, prefix);
  model.functions.push_back(std::move(function));
  model.opsets[kDomain] = 1;
  model.ir_version = std::max(model.ir_version, kFirstIrWithFunctions);
  model.metadata.emplace_back(metadata_key(input.name), to_string(recipe));
}

}  // namespace

onnx::Model with_preprocessing(onnx::Model model, const std::vector<std::string>& settings) {
  if (settings.empty()) return model;
  const Recipe recipe = read_recipe(settings);
  const std::vector<ValueInfo*> inputs = choose_inputs(model.graph, recipe.inputs);
  for (ValueInfo* input : inputs) {
    try {
      const std::string key = metadata_key(input->name);
      const auto is_key = [&](const auto& entry) { return entry.first == key; };
      CONROD_CHECK(
          input->type.dtype != DType::UInt8 || std::ranges::none_of(model.metadata, is_key),
          "it has preprocessing already\n  start from the model as it was exported");
      std::erase_if(model.metadata, is_key);
      put_in_front(model, *input, settled(recipe, input->type),
                   inputs.size() == 1 && recipe.inputs.empty() ? "frame" : input->name);
    } catch (const Error& error) {
      fail("cannot preprocess for input {} {}: {}", in_quotes(input->name), input->type,
           error.what());
    }
  }
  return onnx::with_fresh_files(model);
}

std::map<std::string, std::string> preprocessing_steps(const onnx::Model& model) {
  std::map<std::string, std::string> by_input;
  for (const auto& [key, steps] : model.metadata) {
    if (!key.starts_with(kDomain)) continue;
    for (const ValueInfo& input : model.graph.inputs) {
      if (input.type.dtype == DType::UInt8 && key == metadata_key(input.name))
        by_input[input.name] = steps;
    }
  }
  return by_input;
}

std::optional<Recipe> recipe_of(const engine::Signature& signature, const engine::Port& input) {
  for (const auto& [key, steps] : signature.metadata()) {
    // An edit may have cut the preprocessing off, and left the metadata.
    if (key != metadata_key(input.name) || input.dtype() != DType::UInt8) continue;
    try {
      Recipe recipe;
      apply_steps(recipe, steps);
      CONROD_CHECK(recipe.fit && (recipe.size || recipe.fit == Recipe::Fit::None) &&
                       recipe.source && recipe.channels &&
                       std::ssize(frame_axes(recipe)) == input.type.rank(),
                   "it does not fit the input");
      return recipe;
    } catch (const Error& error) {
      fail("the model's metadata {} is damaged: {}", in_quotes(key), error.what());
    }
  }
  return std::nullopt;
}

Tensor preprocessed(const Recipe& recipe, const Tensor& frames) {
  const onnx::Type type = {.dtype = DType::Float32,
                           .shape = std::vector<onnx::Dimension>(recipe.layout.size())};
  onnx::Model model = {.opsets = {{"", kOldestOpset}},
                       .graph = {.inputs = {{"x", type}}, .outputs = {{"x", type}}}};
  put_in_front(model, model.graph.inputs.front(), recipe, "frame");
  const engine::Imported imported = engine::import_model(std::move(model));
  return std::get<Tensor>(reference::Interpreter().run(imported.graph, {frames}).front());
}

}  // namespace conrod::tools
