#include "lower/contract.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"

namespace conrod::lower {
namespace {

using ir::Dim;
using ir::Dims;
using Axis = Contract::Axis;
using Port = Contract::Port;
using Relation = ir::op::Require::Relation;

std::string describe(const Port& port) {
  if (!port.axes) return port.type;
  const auto text = [](const Axis& axis) { return axis.text; };
  return fmt::format("{}[{}]", port.type, join(*port.axes, ",", text));
}

bool has_several(const Port& port) {
  return port.axes && std::ranges::count(*port.axes, Axis::Kind::Several, &Axis::kind) > 0;
}

/// How many axes of `type` the port's "..." stands for.
int several_of(const Port& port, const ir::Type& type) {
  return type.rank() - static_cast<int>(port.axes->size()) + 1;
}

/// An axis of an input, and what the signature says of it.
struct Claim {
  const Axis* axis;
  /// Among the axes of a "...".
  int position;
  Dim size;
  std::string place;
};

std::vector<Claim> claims_on(const std::vector<Port>& ports, const std::vector<ir::Type>& inputs) {
  std::vector<Claim> claims;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!ports[i].axes) continue;
    int at = 0;
    for (const Axis& axis : *ports[i].axes) {
      const int count = axis.kind == Axis::Kind::Several ? several_of(ports[i], inputs[i]) : 1;
      for (int position = 0; position < count; ++position, ++at) {
        claims.push_back(
            {&axis, position, inputs[i].shape[at], fmt::format("axis {} of input {}", at, i + 1)});
      }
    }
  }
  return claims;
}

}  // namespace

Contract::Contract(std::string_view text) {
  std::tie(inputs_, outputs_) = parse_contract(text);
  text_ = join(inputs_, ", ", describe) + (inputs_.empty() ? "-> " : " -> ") +
          join(outputs_, ", ", describe);
  for (const Port& output : outputs_) {
    CONROD_CHECK(dtype_named(output.type) || std::ranges::count(inputs_, output.type, &Port::type),
                 "the signature {} has the type {} only among its outputs\n"
                 "  name an element type there, such as float32",
                 in_quotes(text_), output.type);
    CONROD_CHECK(!has_several(output) || std::ranges::any_of(inputs_, has_several),
                 "the signature {} has '...' only among its outputs\n"
                 "  put it in the input whose axes it stands for",
                 in_quotes(text_));
  }
}

bool Contract::takes(const std::vector<ir::Type>& inputs) const {
  if (inputs.size() != inputs_.size()) return false;
  std::map<std::string, DType> types;
  std::optional<int> several;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = inputs_[i];
    const DType dtype = inputs[i].dtype;
    const DType wanted = dtype_named(port.type).value_or(dtype);
    if (types.emplace(port.type, wanted).first->second != dtype) return false;
    if (has_several(port)) {
      const int count = several_of(port, inputs[i]);
      if (count < 0 || several.value_or(count) != count) return false;
      several = count;
    } else if (port.axes && std::ssize(*port.axes) != inputs[i].rank()) {
      return false;
    }
  }
  return true;
}

std::vector<Contract::Result> Contract::results(const std::vector<ir::Type>& inputs,
                                                Setting setting) const {
  const std::vector<Claim> claims = claims_on(inputs_, inputs);
  Dims several;
  for (const Claim& claim : claims) {
    if (claim.axis->is_name) setting.sizes.emplace(claim.axis->text, claim.size);
    if (claim.axis->kind == Axis::Kind::Several && claim.position == std::ssize(several)) {
      several.push_back(claim.size);
    }
  }
  for (const auto& [axis, position, size, place] : claims) {
    if (axis->kind == Axis::Kind::Free) continue;
    const Dim wanted = axis->kind == Axis::Kind::Several ? several[position] : axis->value(setting);
    if (size == wanted) continue;
    setting.require({size, Relation::Equal, wanted,
                     place + " is {}, but the plugin needs {}\n  its signature is " + text_});
  }

  std::vector<Result> results;
  for (const Port& port : outputs_) {
    const auto source = std::ranges::find(inputs_, port.type, &Port::type) - inputs_.begin();
    const std::optional<DType> named = dtype_named(port.type);
    Result& result = results.emplace_back(Result{named ? *named : inputs[source].dtype});
    for (const Axis& axis : *port.axes) {
      if (axis.kind == Axis::Kind::Several) {
        result.shape.insert(result.shape.end(), several.begin(), several.end());
      } else if (axis.kind == Axis::Kind::Free) {
        result.shape.emplace_back();
      } else {
        const Dim size = axis.value(setting);
        setting.require({0, Relation::AtMost, size,
                         "the plugin's output size " + axis.text + " must be at least {}, not {}"});
        result.shape.emplace_back(size);
      }
    }
  }
  return results;
}

}  // namespace conrod::lower
