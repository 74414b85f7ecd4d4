#include "plan/program.h"

#include <algorithm>

#include "ir/flat_map.h"
#include "plan/custom.h"

namespace conrod::plan {
namespace {

namespace op = ir::op;

std::string layout_of(const Operand& operand) {
  if (operand.is_dense(row_major(operand.rank()))) return "row-major";
  return operand.pixel_pitch() ? "channels-last" : "strided";
}

std::string precision_name(DType dtype) {
  switch (dtype) {
    case DType::Float64: return "fp64";
    case DType::Float32: return "fp32";
    case DType::Float16: return "fp16";
    case DType::BFloat16: return "bf16";
    default: return to_string(dtype);
  }
}

DType narrowest_type(const Step& step) {
  const Group& group = step.group;
  const bool contracts = group.anchor && group.anchor->is<op::Conv, op::MatMul>();
  if (contracts && group.inputs[1].dtype == DType::Int8) return DType::Int8;
  DType narrowest = quantises_float_sums(group) ? step.factors : group.output().dtype;
  for (const Operand& input : group.inputs) {
    if (input.constant || !is_float(input.dtype)) continue;
    if (!is_float(narrowest) || bits_of(input.dtype) < bits_of(narrowest)) narrowest = input.dtype;
  }
  return narrowest;
}

/// `timings`, if given, tell whether a joint took the sizes of their run.
std::string tactic_of(const std::vector<Step>& steps, size_t at, const Timings* timings) {
  const Step& step = steps[at];
  if (timings != nullptr && timings->contains(&step) && !timings->at(&step).joined)
    return step.tactic;
  if (at + 1 < steps.size() && steps[at + 1].joint) return "in the next kernel";
  return step.joint ? step.joint->tactic : step.tactic;
}

StepReport describe(const Step& step, std::string tactic) {
  const Group& group = step.group;
  // Such a tactic rounds its factors, however they are stored.
  const bool rounds = step.tactic.ends_with(" bf16");
  return {.work = summary(group),
          .tactic = std::move(tactic),
          .result = fmt::format("{}{}", group.output().dtype, group.output().shape),
          .precision = precision_name(rounds ? DType::BFloat16 : narrowest_type(step)),
          .layout = layout_of(group.output()),
          .origins = group.origins};
}

StepReport describe(const ir::Node& node) {
  const auto* host = node.op.as<op::Host>();
  const bool gives_tensor = !node.types.empty() && node.types[0].is_tensor();
  return {.work = host != nullptr         ? host->name
                  : node.op.is<op::Map>() ? to_string(node.op)
                                          : to_string(node.op.kind()),
          .tactic = device_call(node) != nullptr ? "plugin" : "host",
          .result = join(node.types, ", "),
          .precision = gives_tensor ? precision_name(node.types[0].dtype) : "",
          .layout = gives_tensor ? "row-major" : "",
          .origins = node.origins};
}

}  // namespace

Program::Program(ir::Graph graph, Backend& backend, const Pins& pins, ir::Binding hints,
                 Constants constants)
    : hints_(std::move(hints)) {
  std::vector<Schedule*> made;
  driver_ = make_driver(graph, backend, pins, made);
  graph = ir::Graph();
  compile(made, backend, pins, constants);
}

Program::Program(ir::Graph graph, Backend& backend, const Pins& pins, ir::Binding hints,
                 std::vector<Schedule*>& made)
    : hints_(std::move(hints)) {
  driver_ = make_driver(graph, backend, pins, made);
}

std::shared_ptr<const Schedule> Program::schedule_of(const ir::Node& node) const {
  const auto found = schedules_.find(&node);
  return found != schedules_.end() ? found->second : nullptr;
}

ir::Graph Program::make_driver(ir::Graph& graph, Backend& backend, const Pins& pins,
                               std::vector<Schedule*>& made) {
  ir::Graph driver(&graph);
  ir::ValueMap<ir::Value> copies;
  // Nodes are appended as they are: a builder would infer and merge them all over again.
  const auto append = [&](ir::Node node, const ir::Values& stands_for) -> ir::Node& {
    node.users.clear();
    ir::Node& added = driver.nodes.emplace_back(std::move(node));
    for (ir::Value& input : added.inputs) {
      input = copies.at(input);
      input.node->users.push_back(&added);
    }
    for (int i = 0; i < std::ssize(stands_for); ++i) copies[stands_for[i]] = added.output(i);
    return added;
  };
  const auto plan_subgraph = [&](const ir::Subgraph& subgraph) -> ir::Subgraph {
    // Planning reads a graph through its values, which cannot point to const nodes.
    return std::make_shared<ir::Graph>(
        make_driver(const_cast<ir::Graph&>(*subgraph), backend, pins, made));
  };

  for (const Phase& phase : partition(graph, backend)) {
    for (ir::Node* node : phase.host) {
      ir::Node copy = *node;
      copy.op = node->op.with_subgraphs(plan_subgraph);
      place_custom(copy, backend);
      append(std::move(copy), node->outputs());
    }
    const Part& part = phase.device;
    if (part.nodes.empty()) continue;
    auto schedule = std::make_shared<Schedule>(make_schedule(part, backend, pins, hints_));
    made.push_back(schedule.get());
    const op::Host stand_in{"device", nullptr, schedule->outputs, false};
    schedules_[&append({stand_in, part.inputs, schedule->outputs}, part.outputs)] = schedule;
  }
  for (const ir::Value& input : graph.inputs) driver.inputs.push_back(copies.at(input));
  for (const ir::Value& output : graph.outputs) driver.outputs.push_back(copies.at(output));
  driver.nodes.remove_if([&](ir::Node& node) {
    return node.op.is<op::Constant, op::Sizes, op::Iota>() && node.users.empty() &&
           !driver.is_output(node.output());
  });
  return driver;
}

std::vector<StepReport> Program::report(const Timings* timings) const {
  std::vector<StepReport> reports;
  report(driver_, 0, timings, reports);
  return reports;
}

void Program::report(const ir::Graph& graph, int depth, const Timings* timings,
                     std::vector<StepReport>& reports) const {
  const auto add = [&](const void* key, StepReport report) {
    if (timings != nullptr && !timings->contains(key)) return;
    report.depth = depth;
    if (timings != nullptr) static_cast<Measure&>(report) = timings->at(key);
    reports.push_back(std::move(report));
  };
  for (const ir::Node& node : graph.nodes) {
    if (const auto schedule = schedule_of(node)) {
      const std::vector<Step>& steps = schedule->steps;
      for (size_t at = 0; at < steps.size(); ++at)
        add(&steps[at], describe(steps[at], tactic_of(steps, at, timings)));
    } else if (!node.op.is<op::Input, op::Constant, op::Sizes, op::Require>()) {
      const void* deferred = node.op.as<op::Deferred>();
      add(deferred != nullptr ? deferred : &node, describe(node));
      for (const ir::Subgraph& body : node.op.subgraphs())
        report(*body, depth + 1, timings, reports);
    }
  }
}

}  // namespace conrod::plan
