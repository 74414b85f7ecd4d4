#include "lower/sequence.h"

#include "base/limits.h"
#include "lower/registry.h"
#include "reference/evaluate.h"

namespace conrod::lower {
namespace {

/// Each edit copies the sequence, so a longer one is edited when the model runs.
constexpr size_t kMostEditedItems = 1024;

/// `end` is how far beyond the last item a position may lie.
int64_t checked_position(int64_t position, size_t length, int end) {
  const auto count = static_cast<int64_t>(length);
  CONROD_CHECK(position >= -count && position < count + end,
               "position {} is out of range for a sequence of {}", position, count);
  return position < 0 ? position + count : position;
}

// Each edit serves both a sequence of values, while lowering, and one of tensors, while running.

template <class Items>
Items inserted(Items items, typename Items::value_type item, std::optional<int64_t> position) {
  const int64_t at = checked_position(position.value_or(items.size()), items.size(), 1);
  items.insert(items.begin() + at, std::move(item));
  return items;
}

template <class Items>
Items erased(Items items, std::optional<int64_t> position) {
  items.erase(items.begin() + checked_position(position.value_or(-1), items.size(), 0));
  return items;
}

std::optional<int64_t> position_in(const Data& inputs, size_t i) {
  if (i >= inputs.size()) return std::nullopt;
  return *reference::convert(as_tensor(inputs[i]).reshaped({}), DType::Int64).data<int64_t>();
}

std::optional<int64_t> position_in(Call& call, int i) {
  return call.has(i) ? std::optional(call.known_int(i)) : std::nullopt;
}

/// The sequence's items, if both they and the position at input `i` are known.
std::optional<Exprs> items_in_view(const Call& call, int i) {
  if (call.has(i) && call.datum(i).constant() == nullptr) return std::nullopt;
  return known_items(call.datum(0));
}

Exprs on_host(const Call& call, ir::Type result, Datum (*work)(const Data&)) {
  Exprs inputs = {call.datum(0)};
  for (int i = 1; call.has(i); ++i) inputs.push_back(call.datum(i));
  return host(call.builder(), call.node_type(), inputs, {std::move(result)},
              [work](const Data& data, const ir::Binding&) { return Data{work(data)}; });
}

Exprs construct(Call& call) {
  Exprs items;
  for (int i = 0; i < call.input_count(); ++i) items.push_back(call.datum(i));
  return {sequence_of(call.builder(), items)};
}

Exprs insert(Call& call) {
  const Expr item = call.datum(1);
  if (const auto items = items_in_view(call, 2); items && items->size() < kMostEditedItems) {
    return {sequence_of(call.builder(), inserted(*items, item, position_in(call, 2)))};
  }
  return on_host(call, ir::Type::opaque(), [](const Data& in) -> Datum {
    return inserted(as_sequence(in[0]), as_tensor(in[1]), position_in(in, 2));
  });
}

Exprs erase(Call& call) {
  if (const auto items = items_in_view(call, 1); items && items->size() < kMostEditedItems) {
    return {sequence_of(call.builder(), erased(*items, position_in(call, 1)))};
  }
  return on_host(call, ir::Type::opaque(), [](const Data& in) -> Datum {
    return erased(as_sequence(in[0]), position_in(in, 1));
  });
}

Exprs item_at(Call& call) {
  CONROD_CHECK(call.has(1), "the position is missing");
  if (const std::optional<Exprs> items = items_in_view(call, 1)) {
    return {(*items)[checked_position(call.known_int(1), items->size(), 0)]};
  }
  return on_host(call, ir::Type::opaque(), [](const Data& in) -> Datum {
    const Sequence& items = as_sequence(in[0]);
    return items[checked_position(position_in(in, 1).value_or(0), items.size(), 0)];
  });
}

Exprs length(Call& call) {
  if (const std::optional<Exprs> items = known_items(call.datum(0))) {
    return {size(call.builder(), std::ssize(*items))};
  }
  return on_host(call, {DType::Int64}, [](const Data& in) -> Datum {
    return Tensor::scalar<int64_t>(std::ssize(as_sequence(in[0])));
  });
}

Dims split_lengths(Call& call, const Dim& total) {
  if (call.has(1) && call.input(1).rank() > 0) return call.sizes(1, kSizeBounds);
  const Dim each = call.has(1) ? call.size(1, {1, ir::kMaxSize}) : 1;
  call.builder().require(1, Relation::AtMost, each, "a part must hold at least {}, not {}");
  const int64_t count = call.known(divide_up(total, each));
  CONROD_CHECK(count <= limits::kItems, "it would give {} items, and {} are the most", count,
               limits::kItems);
  Dims lengths(count, each);
  if (count > 0) lengths.back() = total - each * (count - 1);
  return lengths;
}

Exprs split_to_sequence(Call& call) {
  const Expr x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  Exprs items = split_along(x, axis, split_lengths(call, x.dim(axis)));
  if (!call.has(1) && !call.flag("keepdims", true)) {
    for (Expr& item : items) item = squeeze(item, axis);
  }
  return {sequence_of(call.builder(), items)};
}

Exprs concat_from_sequence(Call& call) {
  CONROD_CHECK(!call.datum(0).type().is_tensor(), "the input is not a sequence");
  const std::optional<Exprs> items = known_items(call.datum(0));
  if (!items || !std::ranges::all_of(*items, [](Expr x) { return x.type().is_tensor(); })) {
    call.postpone();
  }
  CONROD_CHECK(!items->empty(), "the sequence is empty");
  const int rank = items->front().rank();
  return {call.flag("new_axis") ? stack(*items, call.axis(rank + 1))
                                : concat(*items, call.axis(rank))};
}

Exprs optional(Call& call) { return {call.has(0) ? call.datum(0) : nothing(call.builder())}; }

Exprs has_element(Call& call) {
  const bool empty = !call.has(0) || is_nothing(call.datum(0));
  if (empty || call.datum(0).type().is_tensor() || known_items(call.datum(0))) {
    return {constant(call.builder(), Tensor::scalar(!empty))};
  }
  return on_host(call, {DType::Bool}, [](const Data& in) -> Datum {
    return Tensor::scalar(!std::holds_alternative<std::monostate>(in[0]));
  });
}

Exprs get_element(Call& call) {
  if (call.datum(0).type().is_tensor() || known_items(call.datum(0))) return {call.datum(0)};
  return on_host(call, ir::Type::opaque(), [](const Data& in) {
    CONROD_CHECK(!std::holds_alternative<std::monostate>(in[0]), "the optional is empty");
    return in[0];
  });
}

}  // namespace

Operators sequence_operators() {
  return {
      {"ConcatFromSequence", concat_from_sequence},
      {"Optional", optional},
      {"OptionalGetElement", get_element},
      {"OptionalHasElement", has_element},
      {"SequenceAt", item_at},
      {"SequenceConstruct", construct},
      {"SequenceEmpty", construct},
      {"SequenceErase", erase},
      {"SequenceInsert", insert},
      {"SequenceLength", length},
      {"SplitToSequence", split_to_sequence},
  };
}

}  // namespace conrod::lower
