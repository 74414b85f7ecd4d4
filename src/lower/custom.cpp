#include "lower/custom.h"

#include <algorithm>
#include <mutex>

#include "base/fork.h"
#include "ir/infer.h"
#include "lower/contract.h"
#include "lower/registry.h"
#include "lower/sequence.h"
#include "onnx/model.h"

namespace conrod::lower {
namespace {

struct Definition {
  std::string name;
  std::shared_ptr<const Contract> contract;
  KernelMaker on_host;
  KernelMaker on_device;
};

struct Registry {
  ForkSafeMutex mutex;
  /// The newest first.
  std::vector<Definition> definitions;
};

/// Never destroyed, since its kernels may belong to an interpreter that has ended by then.
Registry& registry() {
  static auto* const all = new Registry;
  return *all;
}

std::vector<Definition> definitions_for(const onnx::Node& node) {
  const std::lock_guard lock(registry().mutex);
  std::vector<Definition> found;
  for (const std::string& name : {operator_name(node), node.op_type}) {
    for (const Definition& definition : registry().definitions) {
      if (definition.name == name) found.push_back(definition);
    }
    if (!found.empty()) break;
  }
  return found;
}

template <class T>
std::optional<Tensor> listed(const onnx::Attribute& attribute) {
  if (const auto* one = std::get_if<T>(&attribute.value)) return Tensor::scalar(*one);
  const auto* list = std::get_if<std::vector<T>>(&attribute.value);
  return list != nullptr ? std::optional(Tensor::of({std::ssize(*list)}, *list)) : std::nullopt;
}

CustomAttributes attributes_of(const Call& call) {
  CustomAttributes attributes;
  for (const auto& [name, written] : call.node().attributes) {
    const onnx::Attribute* attribute = call.find(name);
    if (attribute == nullptr) continue;
    const auto* tensor = std::get_if<Tensor>(&attribute->value);
    std::optional<Tensor> value = tensor != nullptr ? *tensor : listed<int64_t>(*attribute);
    if (!value) value = listed<float>(*attribute);
    if (!value) value = listed<std::string>(*attribute);
    CONROD_EXPECT(value,
                  "a plugin takes numbers, strings and tensors, and the attribute {} is none",
                  in_quotes(name));
    attributes[name] = {*value, tensor != nullptr};
  }
  return attributes;
}

std::string describe(const Invocation::Output& output) {
  const auto size = [](int64_t value) { return value < 0 ? "?" : std::to_string(value); };
  return fmt::format("{}[{}]", output.dtype, join(output.shape, ",", size));
}

/// A node's signature with its attributes.
struct Terms {
  std::shared_ptr<const Contract> contract;
  CustomAttributes attributes;

  std::vector<Contract::Result> results(const std::vector<ir::Type>& inputs,
                                        FunctionRef<void(const op::Require&)> require) const {
    const auto integers = [this](const std::string& name) {
      const auto found = attributes.find(name);
      CONROD_EXPECT(found != attributes.end() && found->second.value.dtype() == DType::Int64,
                    "the plugin's signature {} uses '{}', which is neither a size of an input nor "
                    "an integer attribute\n  correct the signature, or give the node the attribute",
                    in_quotes(contract->text()), name);
      const std::span<const int64_t> values = found->second.value.values<int64_t>();
      return Shape(values.begin(), values.end());
    };
    return contract->results(inputs, {integers, require});
  }

  /// The graph's symbols are renamed as it is copied, so each run works out the sizes for itself.
  Invocation invocation(const Data& data, ir::DeviceQueue* queue) const {
    Invocation invocation{.queue = queue};
    std::vector<ir::Type> types;
    for (const Datum& datum : data) {
      types.push_back(ir::Type::of(invocation.inputs.emplace_back(as_tensor(datum))));
    }
    for (const Contract::Result& result : results(types, [](auto& fact) { ir::settle(fact); })) {
      Shape shape;
      for (const auto& size : result.shape) shape.push_back(size ? size->value() : -1);
      invocation.outputs.push_back({result.dtype, std::move(shape)});
    }
    return invocation;
  }
};

void check_outputs(const Sequence& given, const Invocation& invocation) {
  CONROD_CHECK(given.size() == invocation.outputs.size(),
               "the plugin gave {} outputs, but its signature has {}\n  correct one of the two",
               given.size(), invocation.outputs.size());
  const auto fits = [](int64_t size, int64_t promised) { return promised < 0 || size == promised; };
  for (size_t i = 0; i < given.size(); ++i) {
    const Invocation::Output& promised = invocation.outputs[i];
    CONROD_CHECK(given[i].dtype() == promised.dtype &&
                     std::ranges::equal(given[i].shape(), promised.shape, fits),
                 "the plugin gave {} as output {}, but its signature says {}\n"
                 "  correct one of the two",
                 given[i], i + 1, describe(promised));
  }
}

Data run_kernel(const CustomKernel& kernel, const Invocation& invocation) {
  const auto is_empty = [](const Invocation::Output& output) {
    return std::ranges::count(output.shape, 0) > 0 && std::ranges::count(output.shape, -1) == 0;
  };
  Sequence outputs;
  // There is then nothing to compute, and CUDA refuses a launch of no threads.
  if (std::ranges::all_of(invocation.outputs, is_empty)) {
    for (const auto& [dtype, shape] : invocation.outputs) {
      outputs.push_back(invocation.queue != nullptr ? invocation.queue->allocate(dtype, shape)
                                                    : Tensor(dtype, shape));
    }
  } else {
    outputs = kernel(invocation);
    check_outputs(outputs, invocation);
  }
  return {outputs.begin(), outputs.end()};
}

ir::CustomFunction function_of(const Definition& definition, const Terms& terms) {
  ir::CustomFunction function;
  if (definition.on_host) {
    function.on_host = [terms, kernel = definition.on_host(terms.attributes)](const Data& inputs) {
      return run_kernel(kernel, terms.invocation(inputs, nullptr));
    };
  }
  if (definition.on_device) {
    function.on_device = [terms, kernel = definition.on_device(terms.attributes)](
                             const Data& inputs, ir::DeviceQueue& queue) {
      return run_kernel(kernel, terms.invocation(inputs, &queue));
    };
  }
  return function;
}

Exprs lower_custom(Call& call) {
  int count = call.input_count();
  while (count > 0 && !call.has(count - 1)) --count;
  Exprs inputs;
  std::vector<ir::Type> types;
  for (int i = 0; i < count; ++i) types.push_back(inputs.emplace_back(call.input(i)).type());

  const std::vector<Definition> definitions = definitions_for(call.node());
  const auto chosen = std::ranges::find_if(
      definitions, [&](const Definition& each) { return each.contract->takes(types); });
  CONROD_CHECK(
      chosen != definitions.end(),
      "its plugin does not take these inputs\n  it takes: {}\n"
      "  cast or reshape them, or give the plugin a signature for them",
      join(definitions, "\n  or:       ", [](auto& each) { return each.contract->text(); }));

  ir::Builder& builder = call.builder();
  const Terms terms{chosen->contract, attributes_of(call)};
  // A kernel may keep state or draw random numbers, so it is never folded or merged.
  op::Host work{.name = printable(call.node_type()),
                .function = std::make_shared<ir::HostFunction>(function_of(*chosen, terms)),
                .pure = false};
  Dims defines;
  for (const auto& result : terms.results(types, [&](auto& fact) { builder.add(fact, {}); })) {
    ir::Type& type = work.results.emplace_back(ir::Type{result.dtype});
    for (const std::optional<Dim>& size : result.shape) {
      type.shape.push_back(size ? *size : defines.emplace_back(builder.graph().fresh_symbol()));
    }
  }
  return add(builder, work, inputs, defines);
}

void check_name(const std::string& name) {
  const size_t split = name.rfind("::");
  onnx::Node node;
  node.op_type = split == std::string::npos ? name : name.substr(split + 2);
  if (split != std::string::npos) node.domain = name.substr(0, split);
  CONROD_CHECK(!node.op_type.empty() && split != 0 && node.domain != "ai.onnx",
               "{} cannot name a custom operator\n"
               "  give its domain and type, as in \"com.acme::Clamp\", or the type alone",
               in_quotes(name));
  // An engine that was loaded without the plugin would quietly compute something else.
  CONROD_CHECK(find_built_in(node) == nullptr,
               "{} is one of Conrod's own operators, which no plugin can replace\n"
               "  leave the plugin out, or give yours another name or domain",
               in_quotes(name));
}

}  // namespace

void define_operator(const std::string& name, std::string_view signature, KernelMaker on_host,
                     KernelMaker on_device) {
  check_name(name);
  CONROD_CHECK(on_host || on_device, "the operator {} has no kernel\n  give it at least one",
               in_quotes(name));
  Definition fresh{name, std::make_shared<Contract>(signature), on_host, on_device};
  const std::lock_guard lock(registry().mutex);
  std::vector<Definition>& definitions = registry().definitions;
  const auto earlier = std::ranges::find_if(definitions, [&](const Definition& each) {
    return each.name == name && each.contract->text() == fresh.contract->text();
  });
  if (earlier != definitions.end()) {
    if (!on_host) fresh.on_host = earlier->on_host;
    if (!on_device) fresh.on_device = earlier->on_device;
    definitions.erase(earlier);
  }
  definitions.insert(definitions.begin(), std::move(fresh));
}

const Operator* find_custom(const onnx::Node& node) {
  static constexpr Operator kAny{"*::", lower_custom};
  return definitions_for(node).empty() ? nullptr : &kAny;
}

}  // namespace conrod::lower
