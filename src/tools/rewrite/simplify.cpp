#include "tools/rewrite/simplify.h"

#include "base/error.h"
#include "base/report.h"
#include "base/system.h"
#include "tools/bench.h"
#include "tools/check/check.h"
#include "tools/rewrite/baseline.h"
#include "tools/rewrite/declare.h"
#include "tools/rewrite/equivalents.h"
#include "tools/rewrite/fold.h"
#include "tools/rewrite/rules.h"

namespace conrod::tools {
namespace {

using namespace rewrite;

void drop_unused_functions(onnx::Model& model) {
  std::vector<onnx::Function> unused = std::exchange(model.functions, {});
  const auto look = [&](const onnx::Node& node) {
    const auto called = std::ranges::stable_partition(unused, [&](const onnx::Function& function) {
      return function.name != node.op_type || function.domain != node.domain;
    });
    std::ranges::move(called, std::back_inserter(model.functions));
    unused.erase(called.begin(), called.end());
  };
  onnx::for_each_node(model.graph, look);
  for (size_t done = 0; done < model.functions.size(); ++done) {
    onnx::for_each_node({.nodes = model.functions[done].nodes}, look);
  }
}

/// Old files must list their weights as inputs. In a newer one, a caller may rely on setting them.
void remark_on_defaults(Rewritten& result) {
  const onnx::Graph& graph = result.model.graph;
  if (result.model.ir_version < kFirstWithUnlistedWeights) return;
  onnx::NameSet weights;
  for (const onnx::Initializer& weight : graph.initializers) weights.insert(weight.name);
  Strings names;
  for (const onnx::ValueInfo& input : graph.inputs) {
    if (weights.contains(input.name)) names.push_back(input.name);
  }
  if (names.empty()) return;
  result.remarks.push_back(
      fmt::format("inputs with a default value are now constants: {}{}", in_quotes(names[0]),
                  names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : ""));
}

void aim_at(const Target& target, Rewritten& result, Ledger& ledger) {
  for (const std::string& input : widen_bytes(result.model.graph, target)) {
    result.remarks.push_back(fmt::format(
        "the input {} is now float32: give it the same numbers, 0 to 255", in_quotes(input)));
  }
  // One equivalent may use what the target has only in another form.
  Census spelt;
  do {
    result.model.graph = fold(analyse_sound(result.model), ledger, true);
  } while (spell_out(result.model.graph, ledger, target, spelt));
  for (const auto& [op_type, count] : spelt) {
    result.remarks.push_back(fmt::format("spelt out {} {} for {}", count, op_type, target));
  }
}

/// `may_round` allows the rules that change how results are rounded.
Rewritten simplified(const onnx::Model& original, const std::optional<Target>& target,
                     bool may_round) {
  progress("simplifying", 0, 0);
  const double start = now();
  Rewritten result(original);
  onnx::Model& model = result.model;
  remark_on_defaults(result);
  allow_unlisted_weights(model);
  Ledger ledger;
  model.graph = fold(analyse_sound(model), ledger, target.has_value());
  if (target) aim_at(*target, result, ledger);
  apply_rules(model.graph, ledger, may_round);
  declare_outputs(model.graph, ledger.known, false);
  declare_inner(model.graph, ledger.known, false);
  tell_nodes_apart(model.graph);
  drop_unused_functions(model);
  result.seconds = now() - start;
  return result;
}

/// What `target` refuses, without the advice to do what has just been done.
Findings remains(const onnx::Model& model, const Target& target) {
  constexpr std::string_view kOr = "; or ";
  Findings findings = refusals(model, target);
  for (Finding& finding : findings) {
    const size_t other = finding.remedy.find(kOr);
    if (other != std::string::npos && finding.remedy.find("conrod simplify") < other) {
      finding.remedy.erase(0, other + kOr.size());
    }
  }
  return findings;
}

std::optional<Data> real_inputs(const onnx::Model& model, const Simplification& how) {
  if (!how.inputs) return std::nullopt;
  return how.inputs(engine::import_model(model).signature);
}

double latency(const onnx::Model& model, const Baseline& baseline, const Simplification& how) {
  constexpr double kSeconds = 2;
  engine::Imported imported = import_edited(model);
  const Data inputs = baseline.inputs_for(imported.signature);
  const engine::Shapes shapes = shapes_in(imported.signature, inputs);
  const engine::Engine engine = how.tune_for_timing(std::move(imported), shapes);
  return benchmark(engine, inputs, kSeconds, false).percentile(50);
}

}  // namespace

Rewritten simplify(const onnx::Model& model, const Simplification& how) {
  Rewritten result = simplified(model, how.target, true);
  const Baseline baseline(model, how.placement, how.shapes, real_inputs(model, how));
  Agreement agreement = baseline.compare(result.model);
  if (!agreement.breach.empty()) {
    result = simplified(model, how.target, false);
    result.remarks.push_back("nothing was folded into weights, since with that " +
                             agreement.breach);
    agreement = baseline.compare(result.model);
  }
  CONROD_CHECK(agreement.breach.empty(),
               "the simplified model disagrees with the original, so nothing is written\n  {}\n"
               "  keep the original{}",
               agreement.breach, how.target ? ", or simplify it without a target" : "");
  result.error = agreement.error;
  result.remarks.insert(result.remarks.end(), baseline.remarks().begin(), baseline.remarks().end());
  if (how.target) result.remaining = remains(result.model, *how.target);
  if (how.tune_for_timing)
    result.latencies = {latency(model, baseline, how), latency(result.model, baseline, how)};
  return result;
}

}  // namespace conrod::tools
