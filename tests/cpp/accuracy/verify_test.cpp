// Faults are planted, and verify must name each.
#include "accuracy/model_fixture.h"
#include "passes/optimise.h"
#include "tools/verify/divergence.h"

namespace conrod {
namespace {

using testing::HasSubstr;

class Verify : public ModelFixture {
 protected:
  void write_layers() {
    std::string x = "x";
    for (int i = 1; i <= 5; ++i) {
      x = layer(fmt::format("layer{}", i), x);
      x = node(fmt::format("relu{}", i), "Relu", {x});
    }
  }
};

TEST_F(Verify, PassesARightEngineInEachPrecision) {
  write_layers();
  double finer = -1;
  for (const std::string precision : {"fp32", "fp16", "bf16"}) {
    const tools::Verification found = tools::verify(build({precision}), samples);
    EXPECT_TRUE(found.ok) << as_text(found);
    EXPECT_GT(found.outputs.at(0).error, finer) << precision;
    finer = found.outputs[0].error;
  }
}

TEST_F(Verify, NamesAWrongTacticWhereverItIs) {
  write_layers();
  for (const std::string precision : {"fp32", "fp16", "bf16"}) {
    for (const std::string name : {"layer1", "layer3", "layer5"})
      EXPECT_EQ(verdict(build({precision}, {name})), "wrong kernel at " + name) << precision;
  }
}

TEST_F(Verify, NamesAWrongTacticBesideLargeValues) {
  const std::string boxes =
      node("boxes", "Mul",
           {node("shares", "Sigmoid", {layer("places", "x")}), weight(Tensor::scalar(640.0F))});
  const std::string scores = node("scores", "Sigmoid", {layer("logits", "x", 3)});
  node("table", "Concat", {boxes, scores}, {{"axis", {int64_t{1}}}});
  for (const std::string precision : {"fp32", "fp16", "bf16"}) {
    EXPECT_EQ(verdict(build({precision})), "ok") << precision;
    EXPECT_EQ(verdict(build({precision}, {"logits"})), "wrong kernel at logits") << precision;
  }
}

TEST_F(Verify, WatchesTheKernelAsItIsFused) {
  write_layers();
  const std::string text = as_text(tools::verify(build({"fp16"}, {"layer2"}), samples));
  EXPECT_THAT(text,
              HasSubstr("the tactic 'planted' for its kernel (MatMul+max, shared with 'relu2')"));
}

TEST_F(Verify, NamesAnOverflowInTheMiddle) {
  std::string x = layer("second", layer("first", "x", 300), 1);
  x = node("relu", "Relu", {layer("big", x, 1000)});
  layer("last", layer("small", x, 0.001F), 0.01F);
  EXPECT_EQ(verdict(build({"fp16"})), "overflow at big");
  EXPECT_EQ(verdict(build({"bf16"})), "ok");
}

TEST_F(Verify, NamesTheReaderOfAnInputThatOverflows) {
  layer("last", layer("first", "x", 0.01F));
  std::get<Tensor>(inputs[0]).data<float>()[0] = 1e5;
  EXPECT_EQ(verdict(build({"fp16"})), "overflow at first");
}

TEST_F(Verify, PassesOverAnOverflowThatDoesNoHarm) {
  const std::string harmless = node(
      "tanh", "Tanh", {node("turn", "Transpose", {layer("big", layer("first", "x", 1000), 1000)})});
  const std::string back = node("soft", "Softmax", {node("back", "Transpose", {harmless})});
  layer("last", layer("broken", back));
  EXPECT_EQ(verdict(build({"fp16"}, {"broken"})), "wrong kernel at broken");
}

TEST_F(Verify, NamesTheNodeThatCancelsDigits) {
  const std::string raised =
      node("raise", "Add", {layer("first", "x"), weight(Tensor::scalar(2000.0F))});
  layer("last", node("norm", "LayerNormalization", {raised, weight(random({kWidth}))}));
  EXPECT_EQ(verdict(build({"fp16"})), "lost precision at norm");
}

TEST_F(Verify, NamesValuesThatAreTooSmall) {
  layer("last", layer("grow", layer("tiny", layer("first", "x", 1e-3F), 1e-3F), 1e3F), 1e3F);
  EXPECT_EQ(verdict(build({"fp16"})), "lost precision at tiny");
  EXPECT_THAT(as_text(tools::verify(build({"fp16"}), samples)), HasSubstr("too small for fp16"));
}

TEST_F(Verify, DoesNotBlameAKernelForWeightsThatRound) {
  const Tensor weights = random({kWidth, kWidth}, 0.5F);
  for (int64_t i = 0; i < weights.count(); ++i)
    weights.data<float>()[i] += i / kWidth % 2 == 0 ? 1000 : -1000;
  node("cancels", "MatMul", {"x", weight(weights)});
  std::ranges::fill(std::get<Tensor>(inputs[0]).values<float>(), 1);
  EXPECT_EQ(verdict(build({"fp16"})), "lost precision at cancels");
}

TEST_F(Verify, TellsAWrongScheduleFromAWrongKernel) {
  write_layers();
  const engine::Engine engine = build({"fp32"}, {.wrong_replay = true});
  engine.run(inputs);
  EXPECT_EQ(verdict(engine), "wrong schedule");
}

TEST_F(Verify, FindsAWrongRewrite) {
  layer("last", layer("after", node("sine", "Sin", {layer("second", layer("first", "x"))})));
  const auto sine_to_cosine = [](ir::Graph& changed) {
    for (ir::Node& each : changed.nodes) {
      const auto* map = each.op.as<ir::op::Map>();
      if (map != nullptr && map->fn == ir::Fn::Sin) each.op = ir::op::Map{ir::Fn::Cos};
    }
  };
  EXPECT_EQ(
      tools::find_wrong_rewrite(imported().graph, inputs, sine_to_cosine, 1e-4).value().node.name,
      "sine");
  EXPECT_FALSE(tools::find_wrong_rewrite(
      imported().graph, inputs, [](ir::Graph& g) { passes::optimise(g); }, 1e-4));
}

TEST_F(Verify, GivesEachNodeItsError) {
  write_layers();
  const tools::Verification found =
      tools::verify(build({"fp32"}, {"layer3"}), samples, {.node_errors = true});
  ASSERT_EQ(found.nodes.size(), 10);
  for (const auto& [source, error] : found.nodes)
    EXPECT_EQ(error > 1e-2, source.number >= 5) << source.name;
}

TEST_F(Verify, FollowsAFaultAcrossWorkOnTheHost) {
  const std::string first = layer("broken", layer("first", "x"));
  const std::string list = node("list", "SplitToSequence", {first, node("rows", "Size", {"x"})});
  layer("last", node("joined", "ConcatFromSequence", {list}, {{"axis", {int64_t{0}}}}));
  EXPECT_EQ(verdict(build({"fp16"}, {"broken"})), "wrong kernel at broken");
}

}  // namespace
}  // namespace conrod
