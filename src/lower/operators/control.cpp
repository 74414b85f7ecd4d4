#include "lower/control.h"

#include "base/limits.h"
#include "lower/registry.h"
#include "lower/scope.h"
#include "lower/sequence.h"
#include "lower/stacked.h"

namespace conrod::lower {
namespace {

Exprs captured_by(const Call& call, const onnx::Graph& graph) {
  return call.scope().lookup(call.scope().context().captures(graph));
}

Exprs part(const Exprs& values, int64_t begin, int64_t end) {
  CONROD_CHECK(0 <= begin && begin <= end && end <= std::ssize(values),
               "it and its body disagree on the number of values");
  return {values.begin() + begin, values.begin() + end};
}

Exprs rest(const Exprs& values, int64_t begin) { return part(values, begin, std::ssize(values)); }

Exprs both(Exprs first, const Exprs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Exprs data_from(const Call& call, int first) {
  Exprs values;
  for (int i = first; i < call.input_count(); ++i) values.push_back(call.datum(i));
  return values;
}

Expr as_condition(Expr value) {
  if (!value.type().is_tensor()) return value;
  CONROD_CHECK(value.dtype() == DType::Bool, "the condition is {}, not bool", value.type());
  return reshape(value, {});
}

Exprs if_node(Call& call) {
  const onnx::Graph& then = call.graph("then_branch");
  const onnx::Graph& otherwise = call.graph("else_branch");
  const Exprs for_then = captured_by(call, then);
  const auto split = std::ssize(for_then);
  return choose(
      as_condition(call.input(0)), both(for_then, captured_by(call, otherwise)),
      [&](ir::Builder& builder, const Exprs& captured) {
        return call.scope().run_subgraph(builder, then, {}, part(captured, 0, split));
      },
      [&](ir::Builder& builder, const Exprs& captured) {
        return call.scope().run_subgraph(builder, otherwise, {}, rest(captured, split));
      });
}

/// Some exporters declare the trip number and the condition as vectors, and use them so.
Expr as_declared(Expr scalar, const onnx::ValueInfo& input) {
  return input.type.shape && input.type.shape->size() == 1 ? flatten(scalar) : scalar;
}

/// `results` end with the `count` values that `body` stacks.
Exprs with_typed_stacks(Exprs results, const onnx::Graph& body, int64_t count) {
  for (int64_t back = 1; back <= count; ++back) {
    results.end()[-back] = typed_when_empty(results.end()[-back], body.outputs.end()[-back].type);
  }
  return results;
}

/// The results of a loop that is known to make no trip, if its body need not be lowered to tell
/// their types. Like a dead branch, that body may not fit the empty tensors that it is given.
std::optional<Exprs> without_trips(Call& call, Expr limit, Expr condition, Exprs results) {
  const std::optional<Dims> most = limit ? known_sizes(limit) : std::nullopt;
  const bool is_idle = (most && proves_at_most(most->front(), 0)) ||
                       (condition && known_sizes(condition) == Dims{0});
  const onnx::Graph& body = call.graph("body");
  if (!is_idle || body.outputs.size() <= results.size()) return std::nullopt;
  const auto is_fixed = [](const onnx::Dimension& dim) { return dim.size.has_value(); };
  for (const onnx::ValueInfo& output : std::span(body.outputs).subspan(1 + results.size())) {
    const onnx::Type& type = output.type;
    // Editors write an empty shape for an unknown one.
    if (!type.dtype || !type.shape || type.shape->empty() ||
        !std::ranges::all_of(*type.shape, is_fixed)) {
      return std::nullopt;
    }
    results.push_back(constant(call.builder(), empty_stack(type)));
  }
  return results;
}

Exprs loop(Call& call) {
  const onnx::Graph& body = call.graph("body");
  CONROD_CHECK(body.inputs.size() >= 2, "its body takes no trip number and condition");
  const auto run_trip = [&](const Trip& trip) {
    const Expr going = constant(trip.builder, Tensor::scalar(true));
    const Exprs inputs = {as_declared(trip.number, body.inputs[0]),
                          as_declared(going, body.inputs[1])};
    const Exprs outputs =
        call.scope().run_subgraph(trip.builder, body, both(inputs, trip.carried), trip.captured);
    const int64_t end = 1 + std::ssize(trip.carried);
    const Exprs carried = part(outputs, 1, end);
    return TripResults{as_condition(outputs[0]), carried, rest(outputs, end)};
  };
  const Expr limit = call.has(0) ? cast(call.scalar(0), DType::Int64) : Expr();
  const Expr condition = call.has(1) ? as_condition(call.input(1)) : Expr();
  const Exprs state = data_from(call, 2);
  if (std::optional<Exprs> idle = without_trips(call, limit, condition, state)) return *idle;
  const Exprs results =
      repeat(call.builder(), limit, condition, state, captured_by(call, body), run_trip);
  return with_typed_stacks(results, body, std::ssize(results) - std::ssize(state));
}

int64_t at(const Shape& values, size_t i) { return i < values.size() ? values[i] : 0; }

/// Scans `sequences` along their first axes, from the back where `backward` says so.
Exprs scan_over(const Call& call, const Exprs& state, Exprs sequences, const Shape& backward) {
  const onnx::Graph& body = call.graph("body");
  const Dim& length = sequences[0].dim(0);
  for (size_t i = 0; i < sequences.size(); ++i) {
    call.builder().require(sequences[i].dim(0), Relation::Equal, length,
                           "the scanned inputs have lengths {} and {}");
    if (at(backward, i) != 0) sequences[i] = reverse(sequences[i], 0);
  }
  const auto count = std::ssize(sequences);
  const auto run_trip = [&](const Trip& trip) {
    Exprs inputs = trip.carried;
    for (const Expr& x : part(trip.captured, 0, count)) inputs.push_back(trip.item(x));
    const Exprs outputs =
        call.scope().run_subgraph(trip.builder, body, inputs, rest(trip.captured, count));
    return TripResults{{}, part(outputs, 0, std::ssize(state)), rest(outputs, std::ssize(state))};
  };
  const Exprs results = repeat(call.builder(), size(call.builder(), length), {}, state,
                               both(sequences, captured_by(call, body)), run_trip);
  return with_typed_stacks(results, body, std::ssize(results) - std::ssize(state));
}

/// In opset 8 every value has a leading batch axis, and each item may have a length of its own.
Exprs batched_scan(Call& call, int64_t scanned) {
  Exprs inputs;
  for (int i = 1; i < call.input_count(); ++i) inputs.push_back(call.input(i));
  const int64_t states = std::ssize(inputs) - scanned;
  const Dims extent = dims_of(rest(inputs, states)[0], 0, 2);
  CONROD_CHECK(call.has(0) || call.known(extent[0]) <= limits::kItems,
               "it scans a batch of {}, and {} is the most\n  export it with opset 9 or later",
               extent[0], limits::kItems);
  const Dims lengths =
      call.has(0) ? call.sizes(0, kSizeBounds) : Dims(call.known(extent[0]), extent[1]);
  std::vector<Exprs> layers;
  for (int64_t item = 0; item < std::ssize(lengths); ++item) {
    Exprs own;
    for (const Expr& x : inputs) own.push_back(pick(x, 0, item));
    for (size_t i = states; i < own.size(); ++i) own[i] = slice(own[i], 0, 0, lengths[item]);
    const Exprs results =
        scan_over(call, part(own, 0, states), rest(own, states), call.integers("directions"));
    if (!std::ranges::all_of(results, [](Expr y) { return y.type().is_tensor(); })) call.postpone();
    layers.resize(results.size());
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      layers[i].push_back(i < states ? results[i]
                                     : pad(results[i], 0, 0, extent[1] - lengths[item]));
    }
  }
  Exprs outputs;
  for (const Exprs& layer : layers) outputs.push_back(stack(layer, 0));
  return outputs;
}

Exprs scan(Call& call) {
  const int64_t scanned = call.positive("num_scan_inputs");
  if (call.opset() < 9) return batched_scan(call, scanned);
  const Exprs inputs = call.inputs();
  const int64_t states = std::ssize(inputs) - scanned;
  Exprs sequences = rest(inputs, states);
  for (size_t i = 0; i < sequences.size(); ++i) {
    const int axis = checked_axis(at(call.integers("scan_input_axes"), i), sequences[i].rank());
    sequences[i] = move_axis(sequences[i], axis, 0);
  }
  Exprs outputs =
      scan_over(call, part(inputs, 0, states), sequences, call.integers("scan_input_directions"));
  for (size_t i = 0; states + i < outputs.size(); ++i) {
    outputs[states + i] =
        with_trips_along(outputs[states + i], at(call.integers("scan_output_axes"), i),
                         at(call.integers("scan_output_directions"), i) != 0);
  }
  return outputs;
}

Exprs sequence_map(Call& call) {
  const onnx::Graph& body = call.graph("body");
  const Exprs inputs = data_from(call, 0);
  for (const Expr& input : inputs) {
    if (!input.type().is_tensor() && !known_items(input)) call.postpone();
  }
  const std::optional<Exprs> first = known_items(call.datum(0));
  CONROD_CHECK(first, "input 1 is not a sequence");
  std::vector<Exprs> columns;
  for (const Expr& input : inputs) {
    columns.push_back(known_items(input).value_or(Exprs(first->size(), input)));
    CONROD_CHECK(columns.back().size() == first->size(), "its sequences differ in length");
  }
  std::vector<Exprs> results(body.outputs.size());
  for (size_t item = 0; item < first->size(); ++item) {
    Exprs own;
    for (const Exprs& column : columns) own.push_back(column[item]);
    const Exprs outputs =
        call.scope().run_subgraph(call.builder(), body, own, captured_by(call, body));
    for (size_t i = 0; i < outputs.size(); ++i) results[i].push_back(outputs[i]);
  }
  Exprs sequences;
  for (const Exprs& items : results) sequences.push_back(sequence_of(call.builder(), items));
  return sequences;
}

}  // namespace

Operators control_operators() {
  return {
      {"If", if_node},
      {"Loop", loop},
      {"Scan", scan},
      {"SequenceMap", sequence_map},
  };
}

}  // namespace conrod::lower
