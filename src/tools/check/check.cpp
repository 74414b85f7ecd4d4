#include "tools/check/check.h"

#include <algorithm>

#include "lower/registry.h"
#include "tools/check/formalities.h"
#include "tools/present.h"

namespace conrod::tools {
namespace {

using Kind = Finding::Kind;

Finding finding_of(const lower::Problem& problem) {
  Finding finding = {Kind::Error, {}, problem.cause, problem.remedy};
  for (const lower::Enclosure& outer : problem.path) finding.path.push_back(outer.source);
  if (problem.node != nullptr) finding.path.push_back(problem.source);
  if (problem.kind == lower::Problem::Kind::FailsIfEntered) {
    finding.kind = Kind::Warning;
    finding.message = "a run that enters this branch fails: " + finding.message;
  }
  if (!problem.inputs.empty()) finding.message += "\ninputs: " + problem.inputs;
  if (finding.remedy.empty()) finding.remedy = "export the model again";
  return finding;
}

/// Lowering passes over what never runs, and other runtimes may not.
void find_idle_strangers(const Survey& survey, Findings& findings) {
  const std::vector<lower::Problem>& problems = survey.analysis().problems;
  for (const Site& site : survey.sites()) {
    if (site.calls_function || lower::find_operator(*site.node) != nullptr ||
        std::ranges::count(problems, site.node, &lower::Problem::node) > 0) {
      continue;
    }
    findings.push_back({Kind::Warning, site.path(), "no such operator, though no output needs it",
                        "remove it: conrod simplify does"});
  }
}

void append(Findings& findings, Findings more) {
  std::ranges::move(more, std::back_inserter(findings));
}

}  // namespace

bool Check::passes() const { return std::ranges::none_of(findings, &Finding::is_failure); }

std::string Check::verdict() const {
  const auto count = [&](Kind kind) { return std::ranges::count(findings, kind, &Finding::kind); };
  const auto counted = [&](Kind kind, std::string_view noun) {
    return fmt::format("{} {}{}", count(kind), noun, count(kind) == 1 ? "" : "s");
  };
  std::vector<std::string> parts = {count(Kind::Error) > 0
                                        ? "Conrod cannot build it: " + counted(Kind::Error, "error")
                                        : "Conrod can build it"};
  if (target) {
    parts.push_back(count(Kind::Refused) > 0 ? fmt::format("{} would refuse it: {}", *target,
                                                           counted(Kind::Refused, "reason"))
                                             : fmt::format("{} is documented to take it", *target));
  }
  if (count(Kind::Warning) > 0) parts.push_back(counted(Kind::Warning, "warning"));
  if (count(Kind::Slow) > 0) parts.push_back(counted(Kind::Slow, "slow node"));
  return join(parts, "; ");
}

Outline outline(const Survey& survey) {
  const std::optional<engine::Signature> signature = survey.signature();
  return outline(survey.model(), signature ? &*signature : nullptr);
}

Check check(const Survey& survey, const std::optional<Target>& target) {
  const lower::Analysis& analysis = survey.analysis();
  Findings findings;
  for (const lower::Problem& problem : analysis.problems) findings.push_back(finding_of(problem));
  for (const std::string& breach : analysis.breaches) {
    findings.push_back({Kind::Warning,
                        {},
                        "the model breaks a rule of ONNX: " + breach,
                        "for stricter runtimes than Conrod, export or simplify it again"});
  }
  append(findings, formalities(survey));
  if (analysis.builds()) {
    find_idle_strangers(survey, findings);
    append(findings, slow_spots(survey));
  }
  if (target) append(findings, refusals(survey, *target));
  std::ranges::stable_sort(findings, {}, &Finding::kind);
  return {outline(survey), target, std::move(findings)};
}

std::string as_text(const Check& check) {
  const std::string findings = check.findings.empty() ? "" : as_text(check.findings) + "\n";
  return fmt::format("{}\n{}{}\n", as_text(check.outline), findings, check.verdict());
}

}  // namespace conrod::tools
