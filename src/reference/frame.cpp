#include "reference/frame.h"

#include <ranges>

#include "ir/flat_map.h"

namespace conrod::reference {
namespace {

namespace op = ir::op;

bool follows_from_sizes(const Frame::Slot& slot) {
  const ir::Node& node = *slot.node;
  if (node.op.is<op::Constant>()) return true;
  const auto is_brief = [](const ir::Type& type) {
    constexpr int64_t kMostElements = 4096;
    return type.is_tensor() && ir::is_static(type.shape) &&
           ir::proves_at_most(ir::product(type.shape), kMostElements);
  };
  return !node.op.is<op::Input, op::Host, op::Deferred, op::If, op::Loop>() &&
         node.defines.empty() && std::ranges::all_of(node.types, is_brief) &&
         std::ranges::all_of(slot.sources,
                             [](const Frame::Source& from) { return from.slot->is_remembered; });
}

void fetch_values(const std::vector<Frame::Source>& sources, Data& data) {
  data.resize(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    const auto [slot, index, is_last] = sources[i];
    Datum& value = slot->results[index];
    is_last && !slot->is_remembered ? hand_over(value, data[i]) : void(data[i] = value);
  }
}

}  // namespace

Frame::Frame(const ir::Graph& graph, Spares& spares, Sizes sizes)
    : spares_(spares), sizes_(sizes), slots_(graph.nodes.size()) {
  ir::NodeMap<Slot*> places;
  const auto locate = [&](const ir::Values& values) {
    std::vector<Source> sources;
    for (const ir::Value& value : values) sources.push_back({places.at(value.node), value.index});
    return sources;
  };
  for (auto slot = slots_.begin(); const ir::Node& node : graph.nodes) {
    slot->node = &node;
    slot->sources = locate(node.inputs);
    slot->results.resize(node.types.size());
    slot->is_read.resize(node.types.size());
    slot->is_remembered = sizes == Sizes::Remembered && follows_from_sizes(*slot);
    if (slot->is_remembered) {
      for (const std::string& name : node.needed_symbols()) slot->sizes[name] = 0;
    }
    places[&node] = &*slot++;
  }
  for (const ir::Value& input : graph.inputs) inputs_.push_back(places.at(input.node));
  outputs_ = locate(graph.outputs);

  const auto mark_last_uses = [](std::vector<Source>& sources) {
    for (Source& source : std::views::reverse(sources)) {
      source.is_last = !source.slot->is_read[source.index];
      source.slot->is_read[source.index] = true;
    }
  };
  mark_last_uses(outputs_);
  for (Slot& slot : std::views::reverse(slots_)) mark_last_uses(slot.sources);
}

Frame& Frame::inner(Slot& slot, int number, const ir::Graph& graph) const {
  std::unique_ptr<Frame>& frame = slot.inner.at(number);
  if (frame == nullptr) frame = std::make_unique<Frame>(graph, spares_, sizes_);
  return *frame;
}

void Frame::reset_binding(const ir::Binding& outer) {
  unbound_.merge(binding_);
  for (const auto& [name, value] : outer) bind(name, value);
}

void Frame::bind(const std::string& name, int64_t value) {
  binding_.insert(unbound_.extract(name));
  binding_.insert_or_assign(name, value);
}

bool Frame::remembers(const Slot& slot) const {
  const auto is_unchanged = [&](const auto& symbol) {
    const auto found = binding_.find(symbol.first);
    return found != binding_.end() && found->second == symbol.second;
  };
  const auto is_older = [&](const Source& from) {
    return from.slot->computed_at < slot.computed_at;
  };
  return slot.computed_at > 0 && std::ranges::all_of(slot.sizes, is_unchanged) &&
         std::ranges::all_of(slot.sources, is_older);
}

void Frame::fetch_arguments(Slot& slot) { fetch_values(slot.sources, slot.arguments); }

void Frame::keep_results(Slot& slot) {
  release(slot.arguments);
  if (slot.is_remembered) {
    for (auto& [name, value] : slot.sizes) {
      if (const auto found = binding_.find(name); found != binding_.end()) value = found->second;
    }
    slot.computed_at = ++clock_;
    return;
  }
  for (size_t i = 0; i < slot.results.size(); ++i) {
    if (!slot.is_read[i]) release(slot.results[i]);
  }
}

void Frame::fetch_outputs(Data& outputs) const { fetch_values(outputs_, outputs); }

}  // namespace conrod::reference
