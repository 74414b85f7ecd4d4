#include <algorithm>
#include <unordered_set>

#include "ir/custom.h"
#include "passes/optimise.h"
#include "reference/fold.h"
#include "tools/check/check.h"

namespace conrod::tools {
namespace {

namespace op = ir::op;

struct Reason {
  std::string_view message;
  std::string_view remedy;
};

constexpr Reason kOnHost = {
    "it runs on the host, on one thread, and a GPU must wait and copy its operands there and back",
    "move it to the start or the end of the model, or out of it"};
constexpr Reason kGivesSize = {
    "the size of its result depends on data, so the host waits for a GPU to learn it",
    "keep a result of fixed size, with a mask or padding"};
constexpr Reason kReadsSize = {
    "it takes a size from a computed tensor, so the host waits for a GPU to read it",
    "make that input a constant, or derive it from shapes alone"};
constexpr Reason kBranches = {
    "its condition depends on data, so the host waits for a GPU to read it",
    "compute both branches and choose with Where, if they are cheap"};
constexpr Reason kLoops = {"the host steers each trip, and nothing is fused across trips",
                           "give it a small constant trip count, and it is unrolled"};
constexpr Reason kPostponed = {
    "only a run can tell its axes or its rank, so it and all that depends on it are planned then, "
    "once for each new case",
    "make the inputs that give its axes or its rank constants, and declare the inputs' shapes"};

class Finder {
 public:
  explicit Finder(const Survey& survey) : survey_(survey) {}

  Findings run() {
    // The passes remove many a wait, as where a result is only padded to a fixed size.
    ir::Graph graph = ir::specialise(survey_.analysis().lowered.graph, {}, reference::fold);
    passes::optimise(graph);
    visit(graph);
    Findings findings;
    for (const Site& site : survey_.sites()) {
      const auto found = reasons_.find(&site);
      const Reason* reason = is_postponed(site)        ? &kPostponed
                             : found != reasons_.end() ? found->second
                                                       : nullptr;
      if (reason == nullptr) continue;
      findings.push_back({Finding::Kind::Slow, site.path(), std::string(reason->message),
                          std::string(reason->remedy)});
    }
    return findings;
  }

 private:
  static bool is_postponed(const Site& site) {
    return std::ranges::any_of(site.block->lowerings, [&](const lower::Facts* facts) {
      return facts->postponed.contains(site.node);
    });
  }

  void visit(const ir::Graph& graph) {
    for (const ir::Node& node : graph.nodes) {
      const auto is_known = [&](ir::Value input) { return from_sizes_.contains(input.node); };
      if (!node.op.is<op::Input, op::Host>() && std::ranges::all_of(node.inputs, is_known)) {
        from_sizes_.insert(&node);
      }
      const Site* site = node.origins.empty() ? nullptr : survey_.find(*node.origins.front());
      const Reason* reason = reason_for(node);
      if (site != nullptr && reason != nullptr) reasons_.emplace(site, reason);
      for (const ir::Subgraph& body : node.op.subgraphs()) visit(*body);
    }
  }

  const Reason* reason_for(const ir::Node& node) const {
    if (node.op.is<op::Loop>()) return &kLoops;
    if (const auto* host = node.op.as<op::Host>()) {
      const auto* custom = host->function->target<ir::CustomFunction>();
      return custom != nullptr && custom->on_device ? nullptr : &kOnHost;
    }
    if (node.op.is<op::If>()) {
      return from_sizes_.contains(node.inputs[0].node) ? nullptr : &kBranches;
    }
    if (from_sizes_.contains(&node) || node.op.is<op::Input, op::Deferred>()) return nullptr;
    if (node.op.is<op::ReadSizes>()) return &kReadsSize;
    if (node.op.is<op::NonZero, op::Nms>()) return &kGivesSize;
    const auto is_text = [](ir::Value input) { return input.dtype() == DType::String; };
    return std::ranges::any_of(node.inputs, is_text) ? &kOnHost : nullptr;
  }

  const Survey& survey_;
  /// What the host works out by itself, from constants and the inputs' shapes.
  std::unordered_set<const ir::Node*> from_sizes_;
  std::map<const Site*, const Reason*> reasons_;
};

}  // namespace

Findings slow_spots(const Survey& survey) { return Finder(survey).run(); }

}  // namespace conrod::tools
