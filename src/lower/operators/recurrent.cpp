#include <cmath>
#include <functional>

#include "lower/control.h"
#include "lower/operators/activation.h"
#include "lower/operators/attention.h"
#include "lower/operators/quantisation.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

using Activation = std::function<Expr(Expr)>;

/// Hands out the values of a list in turn, to the activations that take one.
class Parameters {
 public:
  explicit Parameters(std::vector<float> values) : values_(std::move(values)) {}
  float next(float otherwise) { return used_ < values_.size() ? values_[used_++] : otherwise; }

 private:
  std::vector<float> values_;
  size_t used_ = 0;
};

Activation activation_named(std::string name, Parameters& alphas, Parameters& betas) {
  std::ranges::transform(name, name.begin(), [](char c) { return static_cast<char>(c | 0x20); });
  if (name == "sigmoid") return [](Expr x) { return map(Fn::Sigmoid, x); };
  if (name == "tanh") return [](Expr x) { return map(Fn::Tanh, x); };
  if (name == "softplus") return [](Expr x) { return map(Fn::Softplus, x); };
  if (name == "relu") return [](Expr x) { return maximum(x, 0); };
  if (name == "softsign") return softsign;
  const float a = alphas.next(name == "leakyrelu" ? 0.01F : name == "hardsigmoid" ? 0.2F : 1);
  if (name == "leakyrelu") return [a](Expr x) { return leaky_relu(x, a); };
  if (name == "thresholdedrelu") return [a](Expr x) { return thresholded_relu(x, a); };
  if (name == "elu") return [a](Expr x) { return elu(x, a); };
  const float b = betas.next(name == "hardsigmoid" ? 0.5F : name == "affine" ? 0 : 1);
  if (name == "hardsigmoid") return [a, b](Expr x) { return hard_sigmoid(x, a, b); };
  if (name == "affine") return [a, b](Expr x) { return x * a + b; };
  CONROD_CHECK(name == "scaledtanh", "there is no activation {}", in_quotes(name));
  return [a, b](Expr x) { return map(Fn::Tanh, x * b) * a; };
}

/// One step of one direction. Gates lie side by side along the last axis.
struct Step {
  const Call& call;
  std::span<const Activation> activations;
  /// The input's share of each gate, with the input's bias.
  Expr input;
  /// [hidden, gates * hidden].
  Expr weights;
  Expr bias;
  Expr peepholes;
  Exprs state;

  Expr gates(Expr all, int first, int count = 1) const {
    const Dim& width = state[0].dim(1);
    return all ? slice(all, all.rank() - 1, width * first, width * count) : all;
  }
  Expr recur(Expr hidden, int first, int count) const {
    return scale_and_shift(matmul(hidden, gates(weights, first, count)), {},
                           gates(bias, first, count));
  }
  Expr activate(int which, Expr x) const {
    const float clip = call.real("clip", 0);
    return activations[which](clip > 0 ? clamp(x, -clip, clip) : x);
  }
};

Exprs plain_step(const Step& step) {
  return {step.activate(0, step.recur(step.state[0], 0, 1) + step.input)};
}

Exprs gru_step(const Step& step) {
  const Expr hidden = step.state[0];
  const bool together = step.call.flag("linear_before_reset");
  const Expr recurred = step.recur(hidden, 0, together ? 3 : 2);
  const Expr opened = step.activate(0, step.gates(recurred, 0, 2) + step.gates(step.input, 0, 2));
  const Expr reset = step.gates(opened, 1);
  const Expr memory = together ? reset * step.gates(recurred, 2) : step.recur(reset * hidden, 2, 1);
  const Expr fresh = step.activate(1, memory + step.gates(step.input, 2));
  return {fresh + step.gates(opened, 0) * (hidden - fresh)};
}

/// `x`, rounded to the 256 levels that cover its range.
Expr through_levels(Expr x) {
  const Exprs levels = quantise_by_range(x);
  return dequantised(levels[0], levels[1], levels[2]);
}

template <bool kQuantised>
Exprs lstm_step(const Step& step) {
  const Expr hidden = kQuantised ? through_levels(step.state[0]) : step.state[0];
  const Expr sums = step.recur(hidden, 0, 4) + step.input;
  const auto gate = [&](int which, Expr cell) {
    const Expr sum = step.gates(sums, which);
    return step.activate(0, step.peepholes ? sum + step.gates(step.peepholes, which) * cell : sum);
  };
  const Expr admit = gate(0, step.state[1]);
  const Expr keep = step.call.flag("input_forget") ? admit.like(1) - admit : gate(2, step.state[1]);
  const Expr cell = keep * step.state[1] + admit * step.activate(1, step.gates(sums, 3));
  return {gate(1, cell) * step.activations[2](cell), cell};
}

struct Cell {
  int gates;
  int states;
  std::vector<std::string> activations;
  Exprs (*step)(const Step&);
  /// Whether its weights are levels, and what they multiply is rounded to levels too.
  bool is_quantised = false;
};

std::vector<Activation> read_activations(const Call& call, const Cell& cell, int directions) {
  std::vector<std::string> names = call.texts("activations");
  const size_t needed = directions * cell.activations.size();
  for (size_t i = names.empty() ? 0 : needed; i < needed; ++i) {
    names.push_back(cell.activations[i % cell.activations.size()]);
  }
  CONROD_CHECK(names.size() >= needed, "it has {} activations, not {}", names.size(), needed);
  Parameters alphas(call.reals("activation_alpha"));
  Parameters betas(call.reals("activation_beta"));
  std::vector<Activation> activations;
  for (const std::string& name : names)
    activations.push_back(activation_named(name, alphas, betas));
  return activations;
}

/// With layout 1, the batch axis is the first and not the last but one.
Expr batch_inside(const Call& call, Expr x) { return call.flag("layout") ? move_axis(x, 0, 1) : x; }

/// Input 1 or 2 as [width, gates * hidden].
Expr weights_of(Call& call, const Cell& cell, int i, int direction) {
  const auto own = [&](int input) { return pick(call.input(input), 0, direction); };
  return cell.is_quantised ? dequantised(own(i), own(6 + 2 * i), own(7 + 2 * i))
                           : transpose_matrix(own(i));
}

/// The last states, then every hidden state.
Exprs run_direction(Call& call, const Cell& cell, std::span<const Activation> activations,
                    int direction, bool backward) {
  const auto own = [&](int i) { return call.has(i) ? pick(call.input(i), 0, direction) : Expr(); };
  const auto in_order = [&](Expr x) { return backward ? reverse(x, 0) : x; };
  const Expr x = batch_inside(call, call.input(0));
  const Expr weights = weights_of(call, cell, 2, direction);
  const Dim& hidden = weights.dim(0);
  const Dim width = hidden * cell.gates;
  const auto bias = [&](int half) {
    return call.has(3) ? slice(own(3), 0, width * half, width) : Expr();
  };
  const Expr inputs = scale_and_shift(
      matmul(cell.is_quantised ? through_levels(x) : x, weights_of(call, cell, 1, direction)), {},
      bias(0));
  const Expr live =
      call.has(4) ? in_order(less(positions(x, 0), unsqueeze(cast(call.input(4), DType::Int64), 1)))
                  : Expr();
  Exprs state;
  for (int i = 5; i < 5 + cell.states; ++i) {
    state.push_back(call.has(i) ? pick(batch_inside(call, call.input(i)), 0, direction)
                                : broadcast_to(x.like(0), {x.dim(1), hidden}));
  }
  const auto run_trip = [&](const Trip& trip) {
    const Exprs& outer = trip.captured;
    TripResults results;
    results.carried = cell.step(
        {call, activations, trip.item(outer[0]), outer[1], outer[2], outer[3], trip.carried});
    const Expr going = outer[4] ? trip.item(outer[4]) : Expr();
    if (call.wants(0))
      results.stacked = {going ? where(going, results.carried[0], 0) : results.carried[0]};
    for (int i = 0; going && i < cell.states; ++i) {
      results.carried[i] = where(going, results.carried[i], trip.carried[i]);
    }
    return results;
  };
  Exprs results = repeat(call.builder(), size(call.builder(), x.dim(0)), {}, state,
                         {in_order(inputs), weights, bias(1), own(7), live}, run_trip);
  if (call.wants(0)) results.back() = in_order(results.back());
  return results;
}

Exprs recur(Call& call, const Cell& cell) {
  for (int i = 0; i < 3; ++i) expect_rank(call.input(i), 3, "each of the first three inputs");
  const int mode = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = mode == 2 ? 2 : 1;
  const std::vector<Activation> activations = read_activations(call, cell, directions);
  std::vector<Exprs> outputs(1 + cell.states);
  for (int direction = 0; direction < directions; ++direction) {
    const auto own = std::span(activations).subspan(direction * cell.activations.size());
    const Exprs results = run_direction(call, cell, own, direction, mode == 1 || direction == 1);
    outputs[0].push_back(results.back());
    for (int i = 0; i < cell.states; ++i) outputs[1 + i].push_back(results[i]);
  }
  Exprs stacked(1);
  if (call.wants(0)) stacked[0] = move_axis(stack(outputs[0], 1), 2, call.flag("layout") ? 0 : 2);
  for (int i = 1; i <= cell.states; ++i)
    stacked.push_back(batch_inside(call, stack(outputs[i], 0)));
  return stacked;
}

Exprs rnn(Call& call) { return recur(call, {1, 1, {"Tanh"}, plain_step}); }
Exprs gru(Call& call) { return recur(call, {3, 1, {"Sigmoid", "Tanh"}, gru_step}); }
Exprs lstm(Call& call) {
  return recur(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step<false>});
}

Exprs quantised_lstm(Call& call) {
  return recur(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step<true>, true});
}

/// Input `i` as [T, B, heads, 1, width]. Fewer heads than `least` are repeated.
Expr head_rows(Call& call, int i, int64_t heads, int64_t least) {
  const Expr x = move_axis(split_heads(widen(call.input(i)), heads), 2, 0);
  return unsqueeze(repeat_elements(x, {1, 1, std::max<int64_t>(least / heads, 1), 1}), 3);
}

/// It captures the queries, keys and values, and the decays and rates where there are any.
TripResults linear_attention_step(const Trip& trip, bool keep_states) {
  const auto now = [&](int i) { return trip.item(trip.captured[i]); };
  Expr state = trip.carried[0];
  if (trip.captured[3]) state = state * map(Fn::Exp, transpose_matrix(now(3)));
  const Expr update = trip.captured[4] ? now(4) * (now(2) - matmul(now(1), state)) : now(2);
  state = state + transpose_matrix(now(1)) * update;
  TripResults results{{}, {state}, {matmul(now(0), state)}};
  if (keep_states) results.stacked.push_back(state);
  return results;
}

Exprs linear_attention(Call& call) {
  const int64_t key_heads = call.positive("kv_num_heads");
  const int64_t query_heads = call.positive("q_num_heads");
  const int64_t heads = call.flag("v_num_heads") ? call.positive("v_num_heads") : key_heads;
  const int rule = call.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const Expr queries = replace_axes(head_rows(call, 0, query_heads, heads), 2, 4,
                                    {heads, std::max<int64_t>(query_heads / heads, 1)});
  const Expr keys = head_rows(call, 1, key_heads, heads);
  const Expr values = head_rows(call, 2, heads, heads);
  const Expr decays = rule < 2 ? head_rows(call, 4, heads, heads) : Expr();
  const Expr rates = rule % 2 == 0 ? replace_axes(widen(call.input(5)), 3, 3, {1, 1}) : Expr();
  const Dims shape = {keys.dim(1), heads, keys.dim(4), values.dim(4)};
  const Expr start = broadcast_to(call.has(3) ? widen(call.input(3)) : keys.like(0), shape);
  const Exprs results =
      repeat(call.builder(), size(call.builder(), keys.dim(0)), {}, {start},
             {queries, keys, values, decays, rates ? move_axis(rates, 1, 0) : rates},
             [&](const Trip& trip) { return linear_attention_step(trip, call.wants(2)); });

  const float given = call.real("scale", 0);
  const double scale = given != 0 ? given : 1 / std::sqrt(call.known(keys.dim(4)));
  const DType dtype = call.input(0).dtype();
  const DType state_dtype = call.has(3) ? call.input(3).dtype() : dtype;
  return {cast(merge_axes(move_axis(results[1], 0, 1), 2, 5) * scale, dtype),
          cast(results[0], state_dtype),
          call.wants(2) ? cast(move_axis(results[2], 0, 1), state_dtype) : Expr()};
}

Exprs causal_conv(Call& call) {
  const Expr x = call.input(0);
  const Expr weights = call.input(1);
  expect_rank(x, 3, "the input");
  expect_rank(weights, 3, "the weights");
  ir::Window window = ir::Window::plain({call.known(weights.dim(2))});
  window.dilation[0] = call.positive("dilation", 1);
  const int64_t history = window.span(0) - 1;
  const Expr all = call.has(3) ? concat({call.input(3), x}, 2) : pad(x, 2, history, 0);
  // One step more than is needed, so that an empty input has a window too.
  window.pad_after[0] = proves_at_most(1, x.dim(2)) ? 0 : 1;
  const Expr sums = all.apply(op::Conv{window, call.known(weights.dim(0))}, {weights});
  const Expr y = scale_and_shift(slice(sums, 2, 0, x.dim(2)), {}, along(call.optional(2), 1, 3));
  const bool plain = call.choice("activation", {"none", "silu", "swish"}) == 0;
  return {plain ? y : swish(y), slice(all, 2, x.dim(2), history)};
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"CausalConvWithState", causal_conv},
      {"GRU", gru},
      {"LSTM", lstm},
      {"LinearAttention", linear_attention},
      {"RNN", rnn},
      {"com.microsoft::DynamicQuantizeLSTM", quantised_lstm},
  };
}

}  // namespace conrod::lower
