#include "lower/operators/normalisation.h"

#include "lower/registry.h"

namespace conrod::lower {
namespace {

Expr per_channel(Expr x, Expr scale, Expr bias) {
  return scale_and_shift(x, along(scale, 1, x.rank()), along(bias, 1, x.rank()));
}

/// Before opset 13, all the axes from "axis" on counted as one.
Exprs along_axis(Call& call, Expr (*apply)(Expr x, int axis)) {
  const Expr x = call.input(0);
  if (call.opset() >= 13) return {apply(x, call.axis(x.rank(), -1))};
  const int axis = call.axis(x.rank(), x.rank() == 1 ? 0 : 1);
  return {reshape(apply(merge_axes(x, axis, x.rank()), axis), x.shape())};
}

template <bool kLog>
Exprs softmax(Call& call) {
  return along_axis(call, [](Expr x, int axis) { return x.apply(op::Softmax{axis, kLog}); });
}

Exprs hardmax(Call& call) {
  return along_axis(call, [](Expr x, int axis) {
    // An empty axis has no largest element, but its result is just empty.
    const Expr filled = pad(x, axis, 0, max(1 - x.dim(axis), 0));
    return cast(equal(filled.apply(op::ArgReduce{axis}), positions(x, axis)), x.dtype());
  });
}

Exprs batch_norm(Call& call) {
  const Expr x = call.input(0);
  CONROD_CHECK(x.rank() > 0, "the input is a scalar");
  // With spatial=0, an old form, there is a value for each position too.
  const auto parameter = [&](int i) {
    const Expr values = cast(call.input(i), widen(x).dtype());
    return values.rank() > 1 && !call.flag("spatial", true)
               ? values
               : along(values, std::min(x.rank() - 1, 1), x.rank());
  };
  // Before opset 14, asking for the statistics meant training.
  const bool training = call.flag("training_mode", call.opset() < 14 && call.wants(1));
  Axes others = axis_range(0, x.rank());
  std::erase(others, 1);
  const Moments used = training ? moments(x, others) : Moments{parameter(3), parameter(4)};
  const Expr factor = parameter(1) * inverse_deviation(used.variance, call.real("epsilon", 1e-5F));
  const Expr y = scale_and_shift(x, factor, parameter(2) - used.mean * factor);
  if (!training) return {y};
  const float momentum = call.real("momentum", 0.9F);
  const auto running = [&](int i, Expr fresh) {
    return cast(flatten(parameter(i) * momentum + fresh * (1 - momentum)), call.input(i).dtype());
  };
  return {y, running(3, used.mean), running(4, used.variance), cast(flatten(used.mean), x.dtype()),
          cast(flatten(used.variance), x.dtype())};
}

Exprs instance_norm_node(Call& call) {
  return {instance_norm(call.input(0), call.input(1), call.input(2), call.real("epsilon", 1e-5F))};
}

Exprs group_norm(Call& call) {
  const Expr x = call.input(0);
  const int64_t groups = call.positive("num_groups");
  const Expr grouped = replace_axes(x, 1, 2, {groups, x.dim(1) / groups});
  const Expr y =
      grouped.apply(op::Norm{axis_range(2, grouped.rank()), call.real("epsilon", 1e-5F)});
  // Opset 18 had a scale and a bias for each group.
  if (call.opset() < 21 && call.input(1).count() == groups) {
    return {reshape(per_channel(y, call.input(1), call.input(2)), x.shape())};
  }
  return {per_channel(reshape(y, x.shape()), call.input(1), call.input(2))};
}

template <bool kCentre>
Exprs layer_norm(Call& call) {
  const Expr x = call.input(0);
  const Axes axes = axis_range(call.axis(x.rank(), -1), x.rank());
  const float epsilon = call.real("epsilon", 1e-5F);
  const Expr normed = cast(x.apply(op::Norm{axes, epsilon, kCentre}), call.input(1).dtype());
  const Expr y = scale_and_shift(normed, call.input(1), call.optional(2));
  if (call.output_count() == 1) return {y};
  const DType stash = call.dtype("stash_type", DType::Float32);
  const auto [mean, variance] = moments(x, axes, kCentre);
  const Expr inverse = cast(inverse_deviation(variance, epsilon), stash);
  return kCentre ? Exprs{y, cast(mean, stash), inverse} : Exprs{y, inverse};
}

Exprs lp_norm(Call& call) {
  const Expr x = widen(call.input(0));
  const Axes axes = {call.axis(x.rank(), -1)};
  const int64_t p = call.integer("p", 2);
  CONROD_CHECK(p == 1 || p == 2, "p is {}, not 1 or 2", p);
  const Expr norm = p == 1 ? reduce(Reduction::Sum, map(Fn::Abs, x), axes)
                           : map(Fn::Sqrt, reduce(Reduction::Sum, x * x, axes));
  return {cast(where(equal(norm, 0), x.like(0), x / norm), call.input(0).dtype())};
}

Exprs mean_variance_norm(Call& call) {
  const Expr x = widen(call.input(0));
  const auto [mean, variance] =
      moments(x, checked_axes(call.ints_from(1, "axes").value_or(Shape{0, 2, 3}), x.rank()));
  const Expr deviation = map(Fn::Sqrt, variance) + call.real("epsilon", 1e-9F);
  return {cast((x - mean) / deviation, call.input(0).dtype())};
}

Exprs local_response_norm(Call& call) {
  const Expr x = widen(call.input(0));
  const int64_t size = call.positive("size");
  ir::Window window = ir::Window::plain({size, 1});
  window.pad_before[0] = (size - 1) / 2;
  window.pad_after[0] = size / 2;
  const Expr squares = unsqueeze(merge_axes(x * x, 2, x.rank()), 1);
  const Expr means = squares.apply(op::Pool{op::Pool::Kind::MeanWithPads, window, {0, 0}});
  const Expr base = reshape(means, x.shape()) * call.real("alpha", 1e-4F) + call.real("bias", 1);
  return {cast(x / map(Fn::Pow, base, call.real("beta", 0.75)), call.input(0).dtype())};
}

}  // namespace

Moments moments(Expr x, const Axes& axes, bool centre) {
  const Expr mean = reduce(Reduction::Mean, widen(x), axes);
  const Expr deviations = centre ? widen(x) - mean : widen(x);
  return {mean, reduce(Reduction::Mean, deviations * deviations, axes)};
}

Expr inverse_deviation(Expr variance, float epsilon) {
  return variance.like(1) / map(Fn::Sqrt, variance + epsilon);
}

Expr instance_norm(Expr x, Expr scale, Expr bias, float epsilon) {
  return per_channel(x.apply(op::Norm{axis_range(2, x.rank()), epsilon}), scale, bias);
}

Operators normalisation_operators() {
  return {
      {"BatchNormalization", batch_norm},
      {"GroupNormalization", group_norm},
      {"Hardmax", hardmax},
      {"InstanceNormalization", instance_norm_node},
      {"LRN", local_response_norm},
      {"LayerNormalization", layer_norm<true>},
      {"LogSoftmax", softmax<true>},
      {"LpNormalization", lp_norm},
      {"MeanVarianceNormalization", mean_variance_norm},
      {"RMSNormalization", layer_norm<false>},
      {"SimplifiedLayerNormalization", layer_norm<false>,
       "ONNX Runtime's name for RMSNormalization"},
      {"Softmax", softmax<false>},
  };
}

}  // namespace conrod::lower
