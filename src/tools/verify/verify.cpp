#include "tools/verify/verify.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "engine/imported.h"
#include "engine/quantise.h"
#include "reference/evaluate.h"
#include "tools/present.h"
#include "tools/verify/diagnosis.h"

namespace conrod::tools {
namespace {

using engine::Port;

/// For each of `wanted`, which of `offered` stands for it: its namesake, or else the one in its
/// place if no name is shared. -1 for none.
std::vector<int> counterparts(const std::vector<Port>& wanted, const std::vector<Port>& offered) {
  std::vector<int> places;
  for (const Port& port : wanted) {
    const auto found = std::ranges::find(offered, port.name, &Port::name);
    places.push_back(found == offered.end() ? -1 : static_cast<int>(found - offered.begin()));
  }
  if (wanted.size() == offered.size() && std::ranges::count(places, -1) == std::ssize(places))
    std::iota(places.begin(), places.end(), 0);
  return places;
}

/// A second model, spoken to in the terms of the first.
class OtherModel {
 public:
  OtherModel(const engine::Signature& own, const onnx::Model& model)
      : signature_(engine::import_model(model).signature),
        written_(model),
        input_places_(counterparts(signature_.inputs(), own.inputs())),
        output_places_(counterparts(own.outputs(), signature_.outputs())) {
    const auto names = [](const std::vector<Port>& ports) {
      return join(ports, ", ", [](const Port& port) { return in_quotes(port.name); });
    };
    CONROD_CHECK(std::ranges::count(input_places_, -1) == 0,
                 "the other model has inputs that this one lacks\n  this one: {}\n  the other: {}\n"
                 "  give them the same names",
                 names(own.inputs()), names(signature_.inputs()));
    CONROD_CHECK(std::ranges::max(output_places_) >= 0,
                 "the two models have no output in common\n  this one: {}\n  the other: {}\n"
                 "  give them the same names",
                 names(own.outputs()), names(signature_.outputs()));
  }

  const AsWritten& written() const { return written_; }
  bool gives(size_t output) const { return output_places_[output] >= 0; }

  Data inputs_from(const Data& own) const {
    Data inputs;
    for (const Port& port : signature_.inputs()) {
      Datum input = own[input_places_[inputs.size()]];
      auto* tensor = std::get_if<Tensor>(&input);
      if (tensor != nullptr && port.dtype()) *tensor = reference::convert(*tensor, *port.dtype());
      inputs.push_back(std::move(input));
    }
    try {
      signature_.check(inputs);
    } catch (const Error& error) {
      fail("the other model cannot take this one's inputs: {}", error.what());
    }
    return inputs;
  }

  Data run(const Data& own) const {
    const Data results = written_.run(inputs_from(own));
    Data outputs;
    for (const int place : output_places_) outputs.push_back(place >= 0 ? results[place] : Datum());
    return outputs;
  }

 private:
  engine::Signature signature_;
  AsWritten written_;
  std::vector<int> input_places_;
  std::vector<int> output_places_;
};

void add_sample(OutputCheck& check, const Comparison& comparison, const Datum& output, bool first) {
  if (comparison.agreement) {
    if (!check.agreement) check.agreement = {comparison.agreement->kind};
    check.agreement->agreed += comparison.agreement->agreed;
    check.agreement->total += comparison.agreement->total;
  }
  check.shared_non_finite += comparison.shared_non_finite;
  if (!first && comparison.error <= check.error) return;
  check.error = comparison.error;
  check.mismatch = comparison.mismatch;
  check.type = type_of(output);
}

class Verifier {
 public:
  Verifier(const engine::Engine& engine, const VerifyOptions& options)
      : engine_(engine),
        options_(options),
        written_(engine.model()),
        ranked_(ranks_results(written_.graph())) {
    if (options.against) other_.emplace(engine.signature(), *options.against);
    result_.standard = options.expected ? "the expected outputs"
                       : other_         ? "the other model"
                                        : "the model as written";
    result_.tolerance = options.tolerance.value_or(own_tolerance());
    for (const Port& port : engine.signature().outputs())
      result_.outputs.push_back({{}, port.name});
  }

  void add(const std::string& name, const Data& inputs) {
    CONROD_CHECK(
        ++result_.samples == 1 || !options_.expected,
        "expected outputs belong to one sample, and there are more\n  give its inputs alone");
    const Data actual = engine_.run(inputs);
    const Data standard = options_.expected ? *options_.expected
                          : other_          ? other_->run(inputs)
                                            : written_.run(inputs);
    const std::vector<Comparison> comparisons = compare_outputs(actual, standard, ranked_);
    for (size_t i = 0; i < comparisons.size(); ++i) {
      if (!is_compared(i)) continue;
      add_sample(result_.outputs[i], comparisons[i], actual[i], result_.samples == 1);
      if (comparisons[i].error <= largest_) continue;
      largest_ = comparisons[i].error;
      result_.worst_sample = name;
      worst_ = {inputs, actual, standard};
    }
  }

  Verification finish() && {
    std::vector<OutputCheck> compared;
    for (size_t i = 0; i < result_.outputs.size(); ++i) {
      result_.outputs[i].ok = result_.outputs[i].error <= result_.tolerance;
      if (is_compared(i)) compared.push_back(std::move(result_.outputs[i]));
    }
    result_.outputs = std::move(compared);
    result_.ok = largest_ <= result_.tolerance;
    Diagnosis diagnosis(engine_, written_, worst_.inputs, result_.tolerance);
    if (!result_.ok) result_.fault = find_fault(diagnosis);
    if (options_.node_errors) result_.nodes = diagnosis.node_errors();
    return std::move(result_);
  }

 private:
  struct Run {
    Data inputs;
    Data actual;
    Data standard;
  };

  bool is_compared(size_t output) const {
    if (options_.expected) return options_.expected->at(output).index() != 0;
    return !other_ || other_->gives(output);
  }

  double own_tolerance() const {
    if (const auto& measured = engine_.choices().measured) return measured->tolerance;
    const auto usual_for = [&](const AsWritten& model) {
      return usual_tolerance(engine_.precision(), model.model(), model.graph());
    };
    return std::max(usual_for(written_), other_ ? usual_for(other_->written()) : 0);
  }

  Fault find_fault(Diagnosis& diagnosis) const {
    if (!options_.expected && !other_) return diagnosis.of_engine(worst_.standard);
    const Data own = written_.run(worst_.inputs);
    const std::vector<Comparison> comparisons = compare_outputs(own, worst_.standard, ranked_);
    bool model_differs = false;
    for (size_t i = 0; i < comparisons.size(); ++i)
      model_differs |= is_compared(i) && comparisons[i].error > result_.tolerance;
    if (!model_differs) return diagnosis.of_engine(own);
    return other_ ? diagnosis.of_model(other_->written(), other_->inputs_from(worst_.inputs))
                  : diagnosis.of_export();
  }

  const engine::Engine& engine_;
  const VerifyOptions& options_;
  const AsWritten written_;
  const bool ranked_;
  std::optional<OtherModel> other_;
  Verification result_;
  double largest_ = -1;
  Run worst_;
};

}  // namespace

Verification verify(const engine::Engine& engine, const SampleSet& samples,
                    const VerifyOptions& options) {
  if (options.tolerance) check_tolerance(*options.tolerance);
  CONROD_CHECK(!options.expected || !options.against,
               "both expected outputs and another model were given\n  compare with one at a time");
  CONROD_CHECK(!options.expected || std::ranges::any_of(*options.expected, &Datum::index),
               "no expected output was given\n  give at least one, by its name");
  Verifier verifier(engine, options);
  samples.for_each("verifying", [&](const std::string& name, const Data& inputs) {
    verifier.add(name, inputs);
  });
  return std::move(verifier).finish();
}

void check_tolerance(double tolerance) {
  CONROD_CHECK(std::isfinite(tolerance) && tolerance >= 0,
               "{} is not a tolerance\n  give the relative error to allow, such as 0.01",
               tolerance);
}

double usual_tolerance(const std::string& precision, const onnx::Model& model,
                       const ir::Graph& graph) {
  const auto computes_in = [&](DType dtype) {
    return any_node(graph, [&](const ir::Node& node) {
             return !node.inputs.empty() &&
                    std::ranges::count(node.types, dtype, &ir::Type::dtype) > 0;
           }) != nullptr;
  };
  if (precision == "int8" || engine::is_quantised(model)) return 0.2;
  if (precision == "bf16" || computes_in(DType::BFloat16)) return 5e-2;
  return precision != "fp32" || computes_in(DType::Float16) ? 1e-2 : 1e-4;
}

bool ranks_results(const ir::Graph& graph) {
  return any_node(graph, [](const ir::Node& node) {
           return node.op.is<ir::op::Nms, ir::op::Suppress, ir::op::TopK, ir::op::Deferred>();
         }) != nullptr;
}

}  // namespace conrod::tools
