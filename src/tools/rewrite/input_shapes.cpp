#include "tools/rewrite/input_shapes.h"

#include <algorithm>

#include "base/error.h"
#include "base/report.h"
#include "tools/present.h"
#include "tools/rewrite/baked.h"
#include "tools/rewrite/batch.h"
#include "tools/rewrite/draft.h"
#include "tools/rewrite/interface.h"

namespace conrod::tools::rewrite {
namespace {

/// One axis of one input.
struct Change {
  std::string input;
  size_t axis;
  onnx::Dimension from;
  onnx::Dimension to;

  bool unfixes() const { return from.size && from.size != to.size; }

  /// The first axis, unless both its old size and its new name speak against it.
  bool is_of_batch() const {
    const bool is_named_so = to.name.empty() || to.name == "N" || to.name == "n" ||
                             to.name == "B" || to.name == "b" ||
                             to.name.find("atch") != std::string::npos;
    return unfixes() && from.size > 0 && axis == 0 && (from.size == 1 || is_named_so);
  }
};
using Changes = std::vector<Change>;

Changes changes_of(onnx::Model& model, const std::map<std::string, Dimensions>& shapes) {
  Changes changes;
  std::map<std::string, onnx::Dimension> by_name;
  for (const auto& [name, shape] : shapes) {
    onnx::Type& type = tensor_input(model, name).type;
    if (!type.shape) type.shape = Dimensions(shape.size());
    CONROD_CHECK(
        type.shape->size() == shape.size(),
        "the input {} is {}, and the new shape has {} axes\n"
        "  give a size or a name for each axis, with commas between them if a name has an x",
        in_quotes(name), type, shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const onnx::Dimension& old = (*type.shape)[axis];
      changes.push_back({name, axis, old, shape[axis]});
      if (lower::is_real_name(old.name)) by_name.emplace(old.name, shape[axis]);
    }
  }
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    if (shapes.contains(input.name) || !input.type.shape) continue;
    for (size_t axis = 0; axis < input.type.shape->size(); ++axis) {
      const onnx::Dimension& old = (*input.type.shape)[axis];
      if (by_name.contains(old.name)) changes.push_back({input.name, axis, old, by_name[old.name]});
    }
  }
  return changes;
}

void set_sizes(onnx::Model& model, const Changes& changes) {
  for (const Change& change : changes) {
    onnx::ValueInfo& input =
        *std::ranges::find(model.graph.inputs, change.input, &onnx::ValueInfo::name);
    input.type.shape->at(change.axis).size = change.to.size;
    input.type.shape->at(change.axis).name = change.to.name;
  }
}

/// Applies changes to sizes that were fixed, and so may have been baked in.
void unfix(Rewritten& result, const Changes& changes, std::optional<int64_t> old_batch) {
  progress("following the new shapes", 0, 0);
  const lower::Analysis before = analyse_sound(result.model);
  set_sizes(result.model, changes);
  const int count = unbake_sizes(result.model, before, old_batch);
  if (count == 0) return;
  result.remarks.push_back(
      fmt::format("rewrote the sizes baked into {} node{}", count, count == 1 ? "" : "s"));
  allow_unlisted_weights(result.model);
}

void accept(Rewritten& result, const Agreement& agreement, const std::string& where) {
  CONROD_CHECK(agreement.breach.empty(),
               "{} the edited model disagrees with the original, so nothing is written\n  {}\n"
               "  export the model again with that size free, or cut off the part that fixes it",
               where, agreement.breach);
  result.error = std::max(result.error.value_or(0), agreement.error);
  result.remarks.push_back(where + " it agrees with the original");
}

[[noreturn]] void refuse(const std::string& where, const Error& error) {
  fail("{} the edited model does not run, so nothing is written\n  {}", where, error.what());
}

void change_batch(Rewritten& result, const Changes& changes, const engine::Placement& placement) {
  Batch batch{.old_size = *changes[0].from.size};
  batch.new_size = changes[0].to.size.value_or(batch.old_size == 2 ? 3 : 2);
  CONROD_CHECK(batch.new_size > 0, "the batch of {} cannot be 0\n  give 1 or more, or a name",
               in_quotes(changes[0].input));
  for (const Change& change : changes) {
    CONROD_CHECK(change.from.size == changes[0].from.size && change.to.size == changes[0].to.size,
                 "the first axes of {} and {} change in different ways\n"
                 "  give them one batch size, or change one at a time",
                 in_quotes(changes[0].input), in_quotes(change.input));
    batch.inputs.insert(change.input);
  }
  const engine::Engine original = plain_engine(result.model, placement);
  const std::vector<bool> must_grow = made_from(batch, analyse_sound(result.model).lowered);
  unfix(result, changes, batch.old_size);
  const std::string where = fmt::format("at batch {}", batch.new_size);
  Agreement agreement;
  try {
    agreement = compare_batches(original, plain_engine(result.model, placement), batch, must_grow);
  } catch (const Error& error) {
    refuse(where, error);
  }
  accept(result, agreement, where);
}

/// Inputs with each freed size at `halves` halves of what it was.
Data scaled_inputs(const engine::Signature& signature, const Changes& changes, int64_t halves) {
  engine::Shapes shapes = shapes_in(signature, made_up_inputs(signature, {}));
  for (const Change& change : changes) {
    if (change.to.size || !change.from.size) continue;
    shapes.at(change.input)[change.axis] = std::max<int64_t>(*change.from.size * halves / 2, 1);
  }
  return made_up_inputs(signature, shapes);
}

void change_others(Rewritten& result, const Changes& changes, const engine::Placement& placement) {
  const onnx::Model original = result.model;
  unfix(result, changes, std::nullopt);
  std::string where = "with the new shapes";
  Agreement agreement;
  const bool has_old_sizes = std::ranges::none_of(
      changes, [](const Change& change) { return change.to.size.has_value(); });
  try {
    const engine::Engine edited = plain_engine(result.model, placement);
    const engine::Signature& signature = edited.signature();
    const auto run_at = [&](int64_t halves) {
      const Data inputs = scaled_inputs(signature, changes, halves);
      where = "on " + list_types(signature.inputs(), inputs);
      return edited.run(inputs);
    };
    try {
      run_at(4);
    } catch (const Error&) {
      // A table of positions, say, ends at the old size.
      run_at(1);
    }
    result.remarks.push_back(where + " it runs, where the original cannot be compared");
    if (!has_old_sizes) return;
    const Data actual = run_at(2);
    const Data expected =
        plain_engine(original, placement).run(scaled_inputs(signature, changes, 2));
    for (size_t i = 0; i < actual.size(); ++i) {
      agreement.add(signature.outputs()[i].name, actual[i], expected[i]);
    }
  } catch (const Error& error) {
    refuse(where, error);
  }
  accept(result, agreement, where);
}

}  // namespace

void change_input_shapes(Rewritten& result, const std::map<std::string, Dimensions>& shapes,
                         const engine::Placement& placement) {
  Changes of_free;
  Changes of_batch;
  Changes of_others;
  for (const Change& change : changes_of(result.model, shapes)) {
    (!change.unfixes() ? of_free : change.is_of_batch() ? of_batch : of_others).push_back(change);
  }
  set_sizes(result.model, of_free);
  if (!of_batch.empty()) change_batch(result, of_batch, placement);
  if (!of_others.empty()) change_others(result, of_others, placement);
}

}  // namespace conrod::tools::rewrite
