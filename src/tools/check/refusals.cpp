#include <algorithm>
#include <set>

#include "tools/check/check.h"
#include "tools/check/restrictions.h"

namespace conrod::tools {
namespace {

using Kind = Finding::Kind;

constexpr int kHighestRank = 8;

std::optional<Target> first_release_with(DType dtype) {
  switch (dtype) {
    case DType::Float32:
    case DType::Float16:
    case DType::Int8:
    case DType::Int32:
    case DType::Int64:
    case DType::Bool: return Target{7, 0};
    case DType::Float64: return Target{8, 0};
    case DType::UInt8: return kFirstWithUInt8;
    case DType::BFloat16:
    case DType::Float8E4M3FN: return Target{9, 0};
    case DType::Int4: return Target{10, 0};
    case DType::Float4E2M1: return Target{10, 8};
    case DType::Float8E8M0: return Target{10, 12};
    default: return std::nullopt;
  }
}

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

class Judge {
 public:
  Judge(const Survey& survey, const Target& target) : survey_(survey), target_(target) {}

  Findings run() {
    judge_opset();
    for (const std::string& name : survey_.top().inputs) judge_port("input", name);
    for (const std::string& name : survey_.top().outputs) judge_port("output", name);
    for (const Site& site : survey_.sites()) {
      if (!judge_operator(site)) continue;
      judge_types(site);
      find_restricted_uses(site, target_, findings_);
    }
    return std::move(findings_);
  }

 private:
  void add(Kind kind, const Site* site, std::string_view limit, std::string remedy) {
    findings_.push_back({kind, site != nullptr ? site->path() : std::vector<ir::Source>(),
                         fmt::format("{} {}", target_, limit), std::move(remedy)});
  }

  bool has(DType dtype) const {
    const std::optional<Target> first = first_release_with(dtype);
    return first && *first <= target_;
  }

  /// The parser goes on with a newer opset, and fails only on what it does not know.
  void judge_opset() {
    const auto opset = survey_.model().opsets.find("");
    const int64_t newest = newest_opset(target_);
    if (opset == survey_.model().opsets.end() || opset->second <= newest) return;
    add(Kind::Warning, nullptr,
        fmt::format("is documented up to opset {}, and the model has {}", newest, opset->second),
        fmt::format("export it at opset {}", newest));
  }

  void judge_port(std::string_view role, const std::string& name) {
    const Definition* definition = survey_.top().definition(name);
    if (definition == nullptr || definition->declared == nullptr) return;
    const onnx::Type& declared = *definition->declared;
    const std::string port = fmt::format("the {} {}", role, in_quotes(name));
    if (declared.sequence || declared.optional) {
      add(Kind::Refused, nullptr, fmt::format("has no sequence or optional, as {} is", port),
          "pass plain tensors");
    } else if (declared.dtype && !has(*declared.dtype)) {
      const bool is_picture = role == "input" && declared.dtype == DType::UInt8;
      add(Kind::Refused, nullptr, fmt::format("has no {}, the type of {}", *declared.dtype, port),
          or_move_on(is_picture ? "make it float32: conrod simplify --target does"
                                : "give it another type, such as float32 or int32",
                     first_release_with(*declared.dtype)));
    }
  }

  /// Whether the target has the operator itself.
  bool judge_operator(const Site& site) {
    const std::string& op_type = site.node->op_type;
    if (has_operator(target_, op_type)) return true;
    if (site.calls_function) {
      constexpr Target kFirstWithFunctions = {9, 0};
      if (target_ < kFirstWithFunctions) {
        add(Kind::Refused, &site, "cannot call a model's own functions",
            or_move_on("inline them: conrod simplify --target does", kFirstWithFunctions));
      }
      return false;
    }
    std::optional<Target> first = tools::first_release_with(op_type);
    if (first <= target_) first.reset();
    add(Kind::Refused, &site, "has no " + printable(op_type),
        or_move_on("try conrod simplify --target, which rewrites what has an exact equivalent; or "
                   "supply a plugin",
                   first));
    return false;
  }

  /// TensorRT takes uint8 only at the edge of the model, cast to or from a float.
  bool is_uint8_edge(const Site& site, const std::set<DType>& dtypes) const {
    const onnx::Node& node = *site.node;
    if (node.op_type != "Cast" || node.inputs.empty() || node.outputs.empty() ||
        !(dtypes.contains(DType::Float32) || dtypes.contains(DType::Float16))) {
      return false;
    }
    const std::optional<ir::Type> from = site.block->type(node.inputs[0]);
    const bool is_read = from && from->dtype == DType::UInt8;
    const Block& top = survey_.top();
    return is_read ? std::ranges::count(top.inputs, node.inputs[0]) > 0
                   : std::ranges::count(top.outputs, node.outputs[0]) > 0;
  }

  void judge_types(const Site& site) {
    std::set<DType> dtypes;
    int rank = 0;
    for (const auto* names : {&site.node->inputs, &site.node->outputs}) {
      for (const std::string& name : *names) {
        const std::optional<ir::Type> type = site.block->type(name);
        if (!type) continue;
        dtypes.insert(type->dtype);
        rank = std::max(rank, type->rank());
      }
    }
    if (rank > kHighestRank) {
      add(Kind::Refused, &site, fmt::format("has no tensor of a rank above {}", kHighestRank),
          "merge axes that stay together");
    }
    for (const DType dtype : dtypes) judge_type(site, dtype, dtypes);
  }

  void judge_type(const Site& site, DType dtype, const std::set<DType>& all) {
    const bool only_holds_it =
        is_among(site.node->op_type, {"Constant", "ConstantOfShape", "DequantizeLinear", "Identity",
                                      "QuantizeLinear", "Reshape", "Transpose"});
    if (dtype == DType::UInt8) {
      if (is_uint8_edge(site, all)) return;
      add(Kind::Refused, &site, "has no uint8 inside a model",
          "cast to float32 first (conrod simplify --target does, for an input that is only moved "
          "about), and quantise to int8");
    } else if (!has(dtype)) {
      add(Kind::Refused, &site, fmt::format("has no {}", dtype),
          or_move_on("use another type, such as float32 or int32", first_release_with(dtype)));
    } else if (dtype == DType::Float64) {
      add(Kind::Warning, &site, "computes float64 in float32", "check that the results agree");
    } else if (bits_of(dtype) <= 8 && dtype != DType::Bool && !only_holds_it &&
               target_ >= Target{10, 0}) {
      add(Kind::Refused, &site, fmt::format("has {} only for quantised values", dtype),
          "compute in float32 or int32");
    }
  }

  const Survey& survey_;
  Target target_;
  Findings findings_;
};

}  // namespace

Findings refusals(const Survey& survey, const Target& target) {
  return Judge(survey, target).run();
}

}  // namespace conrod::tools
