#include "tools/verify/diagnosis.h"

#include <algorithm>
#include <cmath>

#include "engine/pins.h"
#include "tools/verify/non_finite.h"

namespace conrod::tools {
namespace {

using Cause = Fault::Cause;

constexpr const char* kReportIt = "this is a fault in Conrod: please report it, with the model";
constexpr const char* kCalibrateAgain =
    "calibrate on samples like this one, or build with a tolerance";

std::optional<ir::Source> node_of(const Sighting& kernel) {
  return kernel.origins.empty() ? std::nullopt : std::optional(*kernel.origins.front());
}

/// For example "its kernel (Conv+add, shared with 'relu1')".
std::string kernel_of(const Sighting& kernel) {
  constexpr size_t kMostShown = 4;
  std::vector<std::string> others;
  for (size_t i = 1; i < kernel.origins.size() && i <= kMostShown; ++i)
    others.push_back(in_quotes(engine::label_of(*kernel.origins[i])));
  if (kernel.origins.size() > kMostShown + 1) others.emplace_back("more");
  return fmt::format("its kernel ({}{}{})", kernel.work, others.empty() ? "" : ", shared with ",
                     join(others, ", "));
}

std::string off_by(double error) {
  return std::isinf(error) ? "differs in its shape, NaNs or infinities"
                           : fmt::format("is off by {:.2g}", error);
}

}  // namespace

const Shadowing& Diagnosis::shadowing() {
  if (!shadowing_) shadowing_ = shadow(engine_, inputs_, tolerance_);
  return *shadowing_;
}

const ModelComparison& Diagnosis::quantisation() {
  if (!quantisation_) {
    quantisation_ =
        engine_.is_calibrated()
            ? compare_models(written_, inputs_, AsWritten(engine_.analyse()), inputs_, tolerance_)
            : ModelComparison();
  }
  return *quantisation_;
}

Fault Diagnosis::of_engine(const Data& expected) {
  if (const auto fault = chance()) return *fault;
  // No kernel has a part in this, so it comes before any is accused.
  if (const auto fault = rounding_to_int8()) return *fault;
  if (const auto fault = broken_kernel()) return *fault;
  const Shadowing& seen = shadowing();
  if (seen.first_wrong) return lost_precision(seen.kernels[*seen.first_wrong]);
  if (largest_error(seen.outputs, expected) <= tolerance_ &&
      largest_error(seen.outputs, engine_.run(inputs_)) > tolerance_ / 2) {
    return {Cause::WrongSchedule, std::nullopt,
            "the kernels give the right outputs when each runs alone, in memory of its own",
            kReportIt};
  }
  if (const auto fault = wrong_rewrite()) return *fault;
  // A small error was enough, as it is before a threshold.
  const auto& rounded = quantisation().nodes;
  if (const auto worst = std::ranges::max_element(rounded, {}, &Divergence::error);
      worst != rounded.end()) {
    return {Cause::LostPrecision, worst->node,
            fmt::format("rounding to int8 gives its largest error here, {:.2g}", worst->error),
            kCalibrateAgain};
  }
  const auto growth = [](const Sighting& kernel) { return kernel.error - kernel.inherited; };
  const auto worst = std::ranges::max_element(seen.kernels, {}, growth);
  if (worst != seen.kernels.end()) return lost_precision(*worst);
  return {Cause::LostPrecision, std::nullopt, "no single node stands out",
          "allow a larger tolerance"};
}

Fault Diagnosis::of_model(const AsWritten& other, const Data& other_inputs) const {
  if (const auto fault = chance()) return *fault;
  const auto first = compare_models(written_, inputs_, other, other_inputs, tolerance_).first_wrong;
  if (!first) {
    return {Cause::ModelDiffers, std::nullopt,
            "the models differ as written, but in no tensor that has one name in both",
            "compare their last nodes"};
  }
  // A later node may have made numbers of an overflow's infinities again.
  if (std::isinf(first->error)) {
    const NonFiniteTrail ours(written_, inputs_);
    const NonFiniteTrail theirs(other, other_inputs);
    for (const std::string& name :
         written_.model().graph.nodes.at(first->node.number - 1).outputs) {
      const int64_t excess = ours.in(name).count() - theirs.in(name).count();
      if (ours.in(name).among != theirs.in(name).among || excess == 0) continue;
      return excess > 0 ? ours.source_of(name, "the model as written")
                        : theirs.source_of(name, "the other model");
    }
  }
  return {Cause::ModelDiffers, first->node,
          fmt::format("beside the tensor of the same name in the other model, its result {}",
                      off_by(first->error)),
          "compare its weights and attributes, and the nodes just before it, in the two models"};
}

Fault Diagnosis::of_export() const {
  return chance().value_or(Fault{Cause::ModelDiffers, std::nullopt,
                                 "the ONNX model as written does not give these outputs either, so "
                                 "the engine is not the cause",
                                 "check that the inputs are those that the framework saw, and that "
                                 "the model was exported in evaluation mode"});
}

std::vector<NodeError> Diagnosis::node_errors() {
  std::vector<NodeError> nodes;
  std::map<std::string, size_t> places;
  const auto note_error = [&](const ir::Source& node, double error) {
    const auto [place, is_new] = places.emplace(to_string(node), nodes.size());
    if (is_new) nodes.push_back({node});
    nodes[place->second].error = std::max(nodes[place->second].error, error);
  };
  for (const Sighting& kernel : shadowing().kernels) {
    for (const auto& source : kernel.origins) note_error(*source, kernel.error);
  }
  for (const auto& [node, error] : quantisation().nodes) note_error(node, error);
  return nodes;
}

std::optional<Fault> Diagnosis::chance() const {
  const ir::Node* draw = any_node(written_.graph(), [](const ir::Node& node) {
    const auto* host = node.op.as<ir::op::Host>();
    return host != nullptr && host->name == "random" && !node.origins.empty();
  });
  if (draw == nullptr || largest_error(written_.run(inputs_), written_.run(inputs_)) == 0)
    return std::nullopt;
  return Fault{Cause::Random, *draw->origins.front(), "it gives other numbers on every run",
               "export the model in evaluation mode, or make the random numbers an input"};
}

std::optional<Fault> Diagnosis::rounding_to_int8() {
  const std::optional<Divergence>& first = quantisation().first_wrong;
  if (!first) return std::nullopt;
  return Fault{
      Cause::LostPrecision, first->node,
      fmt::format("by here, rounding to int8 has added up to an error of {:.2g}", first->error),
      kCalibrateAgain};
}

std::optional<Fault> Diagnosis::broken_kernel() {
  const Shadowing& seen = shadowing();
  const std::vector<Sighting>& kernels = seen.kernels;
  const Sighting* blamed = seen.first_wrong ? &kernels[*seen.first_wrong] : nullptr;
  if (blamed != nullptr && blamed->overflows) {
    const plan::Precision precision = engine_.backend().precision();
    return Fault{
        Cause::Overflow, node_of(*blamed),
        fmt::format("{} must hold values up to {:.3g}, which is more than {} can",
                    kernel_of(*blamed), blamed->narrow_peak, precision),
        fmt::format("build with samples and a tolerance, or pin it and its readers to fp32{}",
                    precision == plan::Precision::Fp16 ? ", or build in bf16" : "")};
  }
  // A wrong kernel's error may stay within the tolerance until a later one magnifies it.
  const auto end = seen.first_wrong ? kernels.begin() + *seen.first_wrong + 1 : kernels.end();
  const auto wrong = std::find_if(kernels.begin(), end, [](const Sighting& kernel) {
    return kernel.miscalculation.has_value();
  });
  if (wrong == end) return std::nullopt;
  return Fault{
      Cause::WrongKernel, node_of(*wrong),
      fmt::format("beside the plain operations on the same inputs, the tactic {} for {} {}",
                  in_quotes(wrong->tactic), kernel_of(*wrong), off_by(*wrong->miscalculation)),
      kReportIt};
}

std::optional<Fault> Diagnosis::wrong_rewrite() const {
  const auto found = find_wrong_rewrite(
      engine_.graph(), inputs_, [&](ir::Graph& head) { engine_.rewrite(head); }, tolerance_);
  if (!found) return std::nullopt;
  return Fault{
      Cause::WrongRewrite, found->node,
      fmt::format("once the nodes up to it are simplified, its result {}", off_by(found->error)),
      fmt::format("unless the model as written overflows or cancels here, {}", kReportIt)};
}

Fault Diagnosis::lost_precision(const Sighting& kernel) const {
  const plan::Precision precision = engine_.backend().precision();
  const std::optional<ir::Source> node = node_of(kernel);
  const std::string detail =
      kernel.underflows ? fmt::format("{} gives values too small for {}, and so {}",
                                      kernel_of(kernel), precision, off_by(kernel.error))
                        : fmt::format("{} reads values that are off by {:.2g}, and its result {}",
                                      kernel_of(kernel), kernel.inherited, off_by(kernel.error));
  return {Cause::LostPrecision, node, detail,
          precision != plan::Precision::Fp32 && node
              ? "build with samples and a tolerance, or pin it to fp32"
              : "the model magnifies rounding here: allow a larger tolerance, or try real samples"};
}

}  // namespace conrod::tools
