#include "lower/sequence.h"

#include "base/error.h"

namespace conrod::lower {
namespace {

constexpr const char* kSequence = "sequence";
constexpr const char* kNothing = "nothing";

bool made_by(Expr value, const char* name) {
  const auto* maker = value.from<op::Host>();
  return maker != nullptr && maker->name == name;
}

}  // namespace

Exprs host(ir::Builder& builder, std::string name, const Exprs& inputs,
           std::vector<ir::Type> results, ir::HostFunction function, const Dims& defines) {
  const op::Host work{std::move(name), std::make_shared<ir::HostFunction>(std::move(function)),
                      std::move(results)};
  return add(builder, work, inputs, defines);
}

const Tensor& as_tensor(const Datum& datum) {
  const auto* tensor = std::get_if<Tensor>(&datum);
  CONROD_CHECK(tensor != nullptr, "a sequence or an empty optional is given for a tensor");
  return *tensor;
}

const Sequence& as_sequence(const Datum& datum) {
  const auto* sequence = std::get_if<Sequence>(&datum);
  CONROD_CHECK(sequence != nullptr, "a tensor or an empty optional is given for a sequence");
  return *sequence;
}

Expr sequence_of(ir::Builder& builder, const Exprs& items) {
  for (const Expr& item : items) {
    CONROD_CHECK(!made_by(item, kSequence), "a sequence holds tensors, not other sequences");
  }
  const auto collect = [](const Data& inputs, const ir::Binding&) -> Data {
    Sequence sequence;
    for (const Datum& input : inputs) sequence.push_back(as_tensor(input));
    return {sequence};
  };
  return host(builder, kSequence, items, {ir::Type::opaque()}, collect)[0];
}

std::optional<Exprs> known_items(Expr value) {
  if (!made_by(value, kSequence)) return std::nullopt;
  Exprs items;
  for (const ir::Value& item : value.node->inputs) items.emplace_back(*value.builder, item);
  return items;
}

Expr nothing(ir::Builder& builder) {
  return host(builder, kNothing, {}, {ir::Type::opaque()},
              [](const Data&, const ir::Binding&) { return Data(1); })[0];
}

bool is_nothing(Expr value) { return made_by(value, kNothing); }

}  // namespace conrod::lower
