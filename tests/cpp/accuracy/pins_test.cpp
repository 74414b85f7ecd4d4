// Pins, and the search that sets them.
#include "accuracy/model_fixture.h"
#include "base/error.h"

namespace conrod {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Pins : public ModelFixture {
 protected:
  /// Only the value between "big" and "small" is beyond fp16.
  void write_overflow() {
    const std::string x =
        node("relu", "Relu", {layer("big", layer("second", layer("first", "x", 300)), 1000)});
    layer("last", layer("next", layer("small", x, 0.001F), 0.01F));
  }

  /// Gives `x` the next of some layers, views, joins and normalisations.
  std::string add_some_node(const std::string& name, const std::string& x,
                            const std::string& earlier) {
    const onnx::Attributes last_axis = {{"axis", {int64_t{1}}}};
    switch (random_() % 6) {
      case 0: return node(name, "Add", {x, earlier});
      case 1: return node(name, "Softmax", {x});
      case 2:
        return node(name, "Transpose",
                    {node(name + ".tanh", "Tanh", {node(name + ".turn", "Transpose", {x})})});
      case 3:
        return node(name, "MatMul",
                    {node(name + ".join", "Concat", {x, earlier}, last_axis),
                     weight(random({2 * kWidth, kWidth}, 0.3F))});
      case 4: {
        const std::string keys = node(name + ".keys", "Transpose", {earlier});
        const std::string scores =
            node(name + ".soft", "Softmax", {node(name + ".scores", "MatMul", {x, keys})});
        return node(name, "MatMul", {scores, earlier});
      }
      default: return layer(name, x);
    }
  }
};

TEST_F(Pins, KeepAValueThatOverflowsWide) {
  write_overflow();
  EXPECT_EQ(verdict(build({"fp16", {}, {{"big"}}})), "overflow at relu");
  EXPECT_EQ(verdict(build({"fp16", {}, {{"big"}, {"small"}}})), "ok");
  EXPECT_EQ(verdict(build({"fp16", {}, {{"*i*"}, {"sm?ll"}}})), "ok");
  EXPECT_NE(verdict(build({"fp16", {}, {{"*"}, {"small", "fp16"}}})), "ok");
}

TEST_F(Pins, LeaveTheOtherNodesNarrow) {
  write_overflow();
  std::vector<std::string> wide;
  for (const plan::StepReport& step : build({"fp16", {}, {{"relu"}}}).executable().steps()) {
    if (step.tactic.ends_with("(pinned)"))
      wide.push_back(step.origins.front()->name + " " + step.precision);
  }
  EXPECT_THAT(wide, ElementsAre("big fp32"));
}

TEST_F(Pins, OnEveryNodeGiveFp32AndOnSomeNeverBreakAPlan) {
  for (int round = 0; round < 40; ++round) {
    graph = {};
    std::vector<std::string> values = {"x", layer("start", "x")};
    std::vector<engine::Pin> some;
    for (int i = 0; i < 6; ++i) {
      values.push_back(
          add_some_node(fmt::format("n{}", i), values.back(), values[random_() % values.size()]));
    }
    for (const onnx::Node& each : graph.nodes) {
      if (random_() % 3 == 0) some.push_back({each.name});
    }
    EXPECT_EQ(verdict(build({"fp16", {}, {{"*"}}}), {.tolerance = 1e-5}), "ok") << round;
    EXPECT_EQ(verdict(build({"fp16", {}, some})), "ok") << round;
  }
}

TEST_F(Pins, AreFoundForAnOverflow) {
  write_overflow();
  const engine::Engine engine = build_within("fp16", 0.01);
  EXPECT_EQ(engine.precision(), "fp16");
  EXPECT_THAT(pinned(engine), ElementsAre("small"));
  EXPECT_THAT(tools::account_of(engine), HasSubstr("'small'  overflow: values reach"));
  EXPECT_EQ(verdict(engine, {.tolerance = 0.01}), "ok");
}

TEST_F(Pins, AreFoundForLostPrecision) {
  const std::string raised =
      node("raise", "Add", {layer("second", layer("first", "x")), weight(Tensor::scalar(2000.0F))});
  layer("last",
        layer("next", node("norm", "LayerNormalization", {raised, weight(random({kWidth}))})));
  const engine::Engine engine = build_within("fp16", 0.01);
  EXPECT_THAT(pinned(engine), ElementsAre("norm"));
  EXPECT_EQ(verdict(engine, {.tolerance = 0.01}), "ok");
}

TEST_F(Pins, AreNotSetWithoutNeed) {
  write_overflow();
  EXPECT_THAT(pinned(build_within("bf16", 0.05)), IsEmpty());
}

TEST_F(Pins, AreEachNeededAtAnyTolerance) {
  write_overflow();
  for (const double tolerance : {1e-2, 5e-3, 1e-3, 1e-5}) {
    const engine::Engine engine = build_within("bf16", tolerance);
    EXPECT_EQ(verdict(engine), "ok") << tolerance;
    for (size_t i = 0; i < engine.choices().pins.size(); ++i) {
      engine::Choices fewer = engine.choices();
      fewer.pins.erase(fewer.pins.begin() + i);
      EXPECT_NE(verdict(build(fewer)), "ok") << tolerance << " without " << pinned(engine)[i];
    }
  }
}

TEST_F(Pins, BestIsWithinItsToleranceWhateverItChooses) {
  write_overflow();
  EXPECT_EQ(verdict(build_within("best", 0.005), {.tolerance = 0.005}), "ok");
}

}  // namespace
}  // namespace conrod
