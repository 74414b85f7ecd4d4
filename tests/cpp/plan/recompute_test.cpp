#include "plan/recompute.h"

#include <gtest/gtest.h>

#include "graph_fixture.h"

namespace conrod {
namespace {

class Recomputing : public GraphFixture {
 protected:
  /// How many clusters of Maps it takes to give `outputs`.
  int64_t kernels_for(const ir::Values& outputs) {
    graph.outputs = outputs;
    graph.remove_dead_nodes();
    plan::Part part{.outputs = outputs};
    for (ir::Node& node : graph.nodes) {
      if (!node.op.is<ir::op::Input>()) part.nodes.push_back(&node);
    }
    std::vector<plan::Cluster> clusters = plan::fuse(part);
    plan::recompute_small_maps(clusters, part);
    return std::ranges::count_if(
        clusters, [](const plan::Cluster& cluster) { return cluster.last().op.is<ir::op::Map>(); });
  }

  ir::Values two_uses_of(Value x, Fn second = Fn::Mul) {
    const Value shared = b.map(Fn::Exp, {x});
    return {b.map(Fn::Add, shared, 1), b.map(second, shared, 2)};
  }
};

TEST_F(Recomputing, ASmallValueIsNotStored) { EXPECT_EQ(kernels_for(two_uses_of(input({9}))), 2); }

TEST_F(Recomputing, ALargeOneIs) { EXPECT_EQ(kernels_for(two_uses_of(input({900, 900}))), 3); }

TEST_F(Recomputing, SoIsAFloatThatIsCompared) {
  EXPECT_EQ(kernels_for(two_uses_of(input({9}), Fn::Equal)), 3);
}

TEST_F(Recomputing, AScalarGoesThroughAReshapeAndABroadcast) {
  const Value limit = b.reshape(b.cast(input({1}), DType::Int32), {});
  EXPECT_EQ(kernels_for({b.map(Fn::Less, {b.cast(input({4, 5}), DType::Int32), limit})}), 1);
}

}  // namespace
}  // namespace conrod
