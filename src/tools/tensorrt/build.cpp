#include "tools/tensorrt/build.h"

#include "base/error.h"
#include "base/report.h"
#include "engine/pins.h"
#include "engine/quantise.h"
#include "onnx/writer.h"
#include "tools/tensorrt/release.h"
#include "tools/tensorrt/sizes.h"

namespace conrod::tools::tensorrt {
namespace {

using engine::Imported;
using engine::Port;

class Silence final : public Listener {
 public:
  void note(const std::string& /*message*/) override {}
};

Imported edited(onnx::Model model, Interface interface) {
  // A pin knows a nameless node by its number, which the edit would change.
  std::vector<onnx::Node>& nodes = model.graph.nodes;
  for (int i = 0; i < std::ssize(nodes); ++i) {
    nodes[i].name = engine::label_of(engine::source_of(nodes, i));
  }
  return import_again(
      onnx::with_fresh_files(with_interface(std::move(model), std::move(interface))));
}

void drop_own_types(std::vector<Terminal>& terminals, const std::vector<Port>& ports) {
  for (Terminal& terminal : terminals) {
    const auto port = std::ranges::find(ports, terminal.tensor, &Port::name);
    if (port != ports.end() && port->dtype() == terminal.dtype) terminal.dtype.reset();
  }
}

/// The interface that binds int64 as int32, but where `asked` gives a type. Nothing if it is no
/// change.
std::optional<Interface> narrowed(const engine::Signature& signature, const Interface& asked) {
  if (!binds_int64_as_int32()) return std::nullopt;
  bool changes = false;
  const auto narrow = [&](const std::vector<Port>& ports, const std::vector<Terminal>& typed) {
    std::vector<Terminal> terminals;
    for (size_t i = 0; i < ports.size(); ++i) {
      const Port& port = ports[i];
      Terminal& terminal = terminals.emplace_back(Terminal{port.name, port.name});
      if (port.dtype() != DType::Int64 || port.declared.sequence || port.declared.optional)
        continue;
      if (i < typed.size() && typed[i].dtype) continue;
      terminal.dtype = DType::Int32;
      changes = true;
    }
    return terminals;
  };
  Interface interface = {narrow(signature.inputs(), asked.inputs),
                         narrow(signature.outputs(), asked.outputs)};
  return changes ? std::optional(interface) : std::nullopt;
}

/// A cast that was put after an input, or before an output, hands its range across.
void follow_casts(const onnx::Model& model, engine::Ranges& ranges) {
  for (const onnx::Node& node : model.graph.nodes) {
    if (node.op_type != "Cast" && node.op_type != "Identity") continue;
    if (node.inputs.empty() || node.outputs.empty() || !ranges.contains(node.inputs[0])) continue;
    ranges.try_emplace(node.outputs[0], ranges.at(node.inputs[0]));
  }
}

bool reads_any(const onnx::Model& model, const engine::Ranges& ranges) {
  return std::ranges::any_of(model.graph.nodes, [&](const onnx::Node& node) {
    return std::ranges::any_of(node.inputs,
                               [&](const auto& name) { return ranges.contains(name); });
  });
}

std::string choose_precision(const onnx::Model& model, const Config& config) {
  Precisions allowed = config.precisions;
  if (allowed.strongly_typed && (allowed.fp16 || allowed.bf16 || allowed.int8 || allowed.best)) {
    note("a strongly typed network keeps the model's types, so the precision flags have no effect");
    allowed = {.tf32 = allowed.tf32};
  }
  const bool has_ranges = !config.ranges.empty();
  if (allowed.int8 || allowed.best) {
    if (engine::is_quantised(model)) return "int8";
    CONROD_CHECK(!has_ranges || reads_any(model, config.ranges),
                 "the int8 ranges, such as that of {}, name no tensor of this model\n"
                 "  delete the calibration cache, and calibrate again",
                 in_quotes(config.ranges.begin()->first));
    if (has_ranges) return "int8";
    if (allowed.int8) {
      note(
          "int8 is left out: the model is not quantised, and there is no calibration to give it "
          "ranges");
    }
  } else if (has_ranges) {
    note("the calibration has no effect, since int8 is not allowed");
  }
  if (allowed.best) return "best";
  if (allowed.fp16) return "fp16";
  if (allowed.bf16) return "bf16";
  return allowed.tf32 && !config.device.is_cpu() ? "tf32" : "fp32";
}

/// TensorRT may run a layer wider than it is asked to, and here it does unless it is pinned wide.
std::vector<engine::Pin> pins_under(std::vector<engine::Pin> pins, const std::string& precision) {
  if (precision == "best") {
    std::erase_if(pins, [](const engine::Pin& pin) { return pin.precision != "fp32"; });
  }
  for (engine::Pin& pin : pins) {
    if (pin.precision == "bf16" && precision != "bf16") pin.precision = "fp32";
    const bool wider = pin.precision == "fp32" || (pin.precision == "fp16" && precision == "int8");
    if (!wider) pin.precision = precision;
  }
  return pins;
}

}  // namespace

Imported import_again(onnx::Model model) {
  const Silence silence;
  return engine::import_model(std::move(model));
}

Imported bound(Imported imported, Interface interface) {
  const Interface asked = interface;
  drop_own_types(interface.inputs, imported.signature.inputs());
  drop_own_types(interface.outputs, imported.signature.outputs());
  if (interface != interface_of(*imported.model)) imported = edited(*imported.model, interface);
  const std::optional<Interface> narrow = narrowed(imported.signature, asked);
  return narrow ? edited(*imported.model, *narrow) : std::move(imported);
}

Profile completed(Profile profile, const Imported& imported, int64_t batch) {
  const engine::Signature& signature = imported.signature;
  const std::set<std::string> sizers = shape_tensors(imported);
  check_profile(profile, signature, sizers);
  for (const std::string& name : sizers) {
    const ir::Type& type = signature.inputs()[signature.input_index(name)].type;
    const Shape ones(element_count(ir::evaluate(type.shape)), 1);
    profile.try_emplace(name, Range{ones, ones, ones, /*is_guess=*/true});
  }
  const Corner usual = corner_of(profile, &Range::opt, sizers);
  const ir::Binding sizes =
      signature.bind(working_shapes(imported, usual.shapes, usual.values, batch));
  const ir::Binding least = signature.bind(corner_of(profile, &Range::min, sizers).shapes);
  const ir::Binding most = signature.bind(corner_of(profile, &Range::max, sizers).shapes);
  for (const Port& port : signature.inputs()) {
    if (!port.type.is_tensor() || ir::is_static(port.type.shape)) continue;
    // An axis that it shares with an input of the profile follows that input's range.
    const auto under = [&](ir::Binding binding) {
      binding.insert(sizes.begin(), sizes.end());
      return ir::evaluate(port.type.shape, binding);
    };
    profile.try_emplace(port.name, Range{under(least), under({}), under(most), /*is_guess=*/true});
  }
  return profile;
}

engine::Engine build(Imported imported, Config config) {
  const std::set<std::string> sizers = shape_tensors(imported);
  engine::Choices choices = {.precision = choose_precision(*imported.model, config)};
  for (const Profile& profile : config.envelope.profiles) {
    check_profile(profile, imported.signature, sizers);
    choices.shapes.push_back(corner_of(profile, &Range::opt, sizers).shapes);
  }
  choices.pins = pins_under(std::move(config.pins), choices.precision);
  if (choices.precision == "int8" && !engine::is_quantised(*imported.model)) {
    choices.ranges = std::move(config.ranges);
    follow_casts(*imported.model, choices.ranges);
  }
  if (config.optimisation_level <= 0) choices.search.effort = "low";
  if (config.optimisation_level >= 4) choices.search.effort = "high";
  store(config.envelope, choices);
  return {std::move(imported),
          std::move(choices),
          {to_string(config.device)},
          std::move(config.timings)};
}

engine::Engine load(const Bytes& content, const std::string& name, Device device) {
  const engine::Placement placement = {to_string(device)};
  engine::Engine engine = engine::Engine::load(content, name, placement);
  const std::optional<Interface> narrow = narrowed(engine.signature(), {});
  if (!narrow) return engine;
  return {edited(engine.model(), *narrow), engine.choices(), placement,
          engine.backend().cache().kept()};
}

}  // namespace conrod::tools::tensorrt
