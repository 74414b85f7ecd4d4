#include "tools/verify/verify.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "engine/imported.h"
#include "reference/evaluate.h"
#include "tools/present.h"
#include "tools/verify/diagnosis.h"
#include "tools/verify/non_finite.h"
#include "tools/verify/tolerance.h"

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
  /// The name that it has for one of the first model's outputs.
  const std::string& name_of(size_t output) const {
    return signature_.outputs().at(output_places_[output]).name;
  }
  /// Its outputs that the first model lacks.
  std::vector<std::string> extra_outputs() const {
    std::vector<std::string> names;
    for (int place = 0; const Port& port : signature_.outputs()) {
      if (std::ranges::count(output_places_, place++) == 0) names.push_back(port.name);
    }
    return names;
  }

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
        ranking_(ranking_of(written_.graph())),
        masked_(engine.signature().outputs().size()) {
    if (options.against) other_.emplace(engine.signature(), *options.against);
    result_.standard = options.expected ? "the expected outputs"
                       : other_         ? "the other model"
                                        : "the model as written";
    result_.tolerance = options.tolerance.value_or(own_tolerance());
    result_.precision = engine.precision();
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
    std::vector<Comparison> comparisons = compare_outputs(actual, standard, ranking_);
    for (size_t i = 0; i < comparisons.size(); ++i) {
      if (!is_compared(i)) continue;
      if (std::isfinite(comparisons[i].error)) judge_non_finite(i, standard[i], comparisons[i]);
      add_sample(result_.outputs[i], comparisons[i], actual[i], result_.samples == 1);
      if (comparisons[i].error <= largest_) continue;
      largest_ = comparisons[i].error;
      result_.worst_sample = name;
      worst_ = {inputs, actual, standard};
    }
  }

  Verification finish() && {
    warn_of_precision();
    warn_of_outputs();
    result_.ok = largest_ <= result_.tolerance;
    Diagnosis diagnosis(engine_, written_, worst_.inputs, result_.tolerance);
    if (!result_.ok) result_.fault = find_fault(diagnosis);
    if (options_.node_errors) result_.nodes = diagnosis.node_errors();
    std::vector<OutputCheck> compared;
    for (size_t i = 0; i < result_.outputs.size(); ++i) {
      result_.outputs[i].ok = result_.outputs[i].error <= result_.tolerance;
      if (is_compared(i)) compared.push_back(std::move(result_.outputs[i]));
    }
    result_.outputs = std::move(compared);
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

  /// NaNs that the user expects are meant.
  bool proves_nothing(const NonFinite& standard) const {
    return options_.expected ? standard.is_all() : standard.is_spoilt();
  }

  /// Those that the engine and the standard have in the same places.
  void judge_non_finite(size_t output, const Datum& standard, Comparison& comparison) {
    const NonFinite shared = non_finite_in(standard);
    if (!proves_nothing(shared)) {
      masked_[output] += shared.count();
      return;
    }
    comparison.error = INFINITY;
    comparison.mismatch = fmt::format("{} of {} values are {} on both sides", shared.count(),
                                      shared.among, shared.nans > 0 ? "NaN" : "infinite");
  }

  void warn_of_precision() {
    const std::string& asked = engine_.choices().precision;
    if (!plan::precision_named(asked) || asked == result_.precision) return;
    result_.warnings.push_back(
        fmt::format("{} was NOT tested: on {} this engine runs in {}{}", asked,
                    engine_.backend().device(), result_.precision,
                    engine_.choices().measured ? "" : ". Verify it on the GPU that it is for"));
  }

  void warn_of_outputs() {
    std::vector<std::string>& warnings = result_.warnings;
    for (size_t i = 0; i < result_.outputs.size(); ++i) {
      const OutputCheck& output = result_.outputs[i];
      const std::string name = in_quotes(output.name);
      if (!is_compared(i)) {
        warnings.push_back(fmt::format("output {} was NOT compared: it has no match in {}", name,
                                       result_.standard));
      }
      if (masked_[i] > 0) {
        warnings.push_back(fmt::format("output {} has {} values that are not finite on both sides",
                                       name, masked_[i]));
      }
      if (const auto& agreement = output.agreement; agreement &&
                                                    output.error <= result_.tolerance &&
                                                    2 * agreement->agreed < agreement->total) {
        warnings.push_back(
            fmt::format("output {} is within the tolerance, yet most of its decisions differ: its "
                        "scores nearly "
                        "tie. Try real samples, or a smaller tolerance",
                        name));
      }
    }
    for (const std::string& name : other_ ? other_->extra_outputs() : std::vector<std::string>()) {
      warnings.push_back(
          fmt::format("the other model's output {} was NOT compared: it has no match in this one",
                      in_quotes(name)));
    }
  }

  double own_tolerance() const {
    if (const auto& measured = engine_.choices().measured) return measured->tolerance;
    return std::max(usual_tolerance(engine_, written_),
                    other_ ? usual_tolerance(engine_, other_->written()) : 0);
  }

  /// If it is the models as written whose outputs are not finite, where that begins.
  std::optional<Fault> non_finite_model(const Data& own) const {
    for (size_t i = 0; i < own.size(); ++i) {
      if (!is_compared(i) || std::isfinite(result_.outputs[i].error)) continue;
      const NonFinite ours = non_finite_in(own[i]);
      const NonFinite theirs = non_finite_in(worst_.standard[i]);
      if (other_ && theirs.among == ours.among && theirs.count() > ours.count()) {
        return NonFiniteTrail(other_->written(), other_->inputs_from(worst_.inputs))
            .source_of(other_->name_of(i), result_.standard);
      }
      // Where the engine has numbers and its model has none, a rewrite is the news.
      const bool follows = non_finite_in(worst_.actual[i]).count() >= ours.count();
      if (follows && (ours.is_spoilt() || ours.count() > theirs.count())) {
        return NonFiniteTrail(written_, worst_.inputs)
            .source_of(engine_.signature().outputs()[i].name, "the model as written");
      }
    }
    return std::nullopt;
  }

  Fault find_fault(Diagnosis& diagnosis) const {
    const Data own = options_.expected || other_ ? written_.run(worst_.inputs) : worst_.standard;
    if (const auto fault = non_finite_model(own)) return *fault;
    const std::vector<Comparison> comparisons = compare_outputs(own, worst_.standard, ranking_);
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
  const Ranking ranking_;
  /// For each output, the values that are not finite and may be meant so.
  std::vector<int64_t> masked_;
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

}  // namespace conrod::tools
