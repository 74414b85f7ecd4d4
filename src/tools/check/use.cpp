#include "tools/check/use.h"

#include <algorithm>

#include "reference/evaluate.h"

namespace conrod::tools {

bool Use::has_second_output() const {
  return node_.outputs.size() > 1 &&
         !std::all_of(node_.outputs.begin() + 1, node_.outputs.end(),
                      [](const std::string& name) { return name.empty(); });
}

std::optional<ir::Type> Use::type(size_t i) const {
  return has_input(i) ? block_.type(node_.inputs[i]) : std::nullopt;
}

bool Use::is_computed(size_t i) const {
  const Definition* definition = has_input(i) ? block_.definition(node_.inputs[i]) : nullptr;
  if (definition == nullptr || definition->is_literal()) return false;
  // A function's caller may pass it an initializer.
  const Block& home = *definition->block;
  const bool is_parameter =
      definition->maker == nullptr && home.owner != nullptr && home.attribute.empty();
  return !is_parameter || block_.constant(node_.inputs[i]) == nullptr;
}

bool Use::varies(size_t i) const {
  return is_computed(i) && block_.fact(node_.inputs[i]) != nullptr &&
         block_.constant(node_.inputs[i]) == nullptr;
}

std::vector<double> Use::values(size_t i) const {
  const Tensor* constant = has_input(i) ? block_.constant(node_.inputs[i]) : nullptr;
  if (constant == nullptr) return {};
  const DType dtype = constant->dtype();
  if (!is_float(dtype) && !conrod::is_integer(dtype) && dtype != DType::Bool) return {};
  const Tensor wide = reference::convert(*constant, DType::Float64);
  return {wide.data<double>(), wide.data<double>() + wide.count()};
}

bool Use::has_nonzero(size_t i) const {
  return std::ranges::any_of(values(i), [](double value) { return value != 0; });
}

bool Use::any_branch_results(bool (*differ)(const ir::Type&, const ir::Type&)) const {
  if (site_.inner.size() != 2) return false;
  const Block& first = *site_.inner[0];
  const Block& second = *site_.inner[1];
  for (size_t i = 0; i < std::min(first.outputs.size(), second.outputs.size()); ++i) {
    const std::optional<ir::Type> a = first.type(first.outputs[i]);
    const std::optional<ir::Type> b = second.type(second.outputs[i]);
    if (a && b && differ(*a, *b)) return true;
  }
  return false;
}

bool Use::branches_differ_in_rank() const {
  return any_branch_results([](const auto& a, const auto& b) { return a.rank() != b.rank(); });
}

bool Use::branches_do_not_broadcast() const {
  return any_branch_results([](const ir::Type& a, const ir::Type& b) {
    const auto may_broadcast = [](const ir::Dim& x, const ir::Dim& y) {
      return !x.is_constant() || !y.is_constant() || x == y || x == 1 || y == 1;
    };
    return a.rank() == b.rank() && !std::ranges::equal(a.shape, b.shape, may_broadcast);
  });
}

bool Use::branches_share_a_name() const {
  if (site_.inner.size() != 2) return false;
  const std::vector<std::string>& names = site_.inner[0]->outputs;
  return std::ranges::find_first_of(names, site_.inner[1]->outputs) != names.end();
}

bool Use::carries_a_changing_shape() const {
  if (site_.inner.size() != 1) return false;
  const Block& body = *site_.inner[0];
  for (const lower::Facts* trip : body.lowerings) {
    for (size_t i = 2; i < body.inputs.size() && i - 1 < body.outputs.size(); ++i) {
      const lower::Fact* before = trip->find(body.inputs[i]);
      const lower::Fact* after = trip->find(body.outputs[i - 1]);
      if (before != nullptr && after != nullptr && before->type != after->type) return true;
    }
  }
  return false;
}

bool Use::stacks_an_unknown_count() const {
  if (site_.inner.size() != 1 || node_.outputs.size() + 2 <= node_.inputs.size()) return false;
  const Block& body = *site_.inner[0];
  if (body.lowerings.empty() || body.lowerings[0]->is_inlined) return false;
  const lower::Fact* limit = has_input(0) ? block_.fact(node_.inputs[0]) : nullptr;
  if (limit == nullptr || !limit->sizes) return true;
  if (!has_input(1) || body.inputs.size() < 2 || body.outputs.empty()) return false;
  const lower::Fact* given = body.fact(body.inputs[1]);
  const lower::Fact* next = body.fact(body.outputs[0]);
  return given != nullptr && next != nullptr && !next->constant &&
         next->identity != given->identity;
}

}  // namespace conrod::tools
