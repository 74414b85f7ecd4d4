// Reductions, softmax and norms against the reference operations, on seeded random groups.
#include <gtest/gtest.h>

#include "cpu/random_group.h"

namespace conrod::cpu {
namespace {

namespace op = ir::op;
using Layout = RandomGroup::Layout;

TEST(CpuTactics, ReductionsSoftmaxAndNorms) {
  check_groups(400, Layout::Any, {"reduce", "lines"}, [](RandomGroup& group) {
    using enum op::Reduce::Kind;
    const int rank = group.pick({1, 2, 3, 4});
    group.input(lopsided(group, rank));
    if (group.one_in(4)) group.spoil(0);
    const auto axis = static_cast<int>(group.between(0, rank - 1));
    ir::Axes axes;
    for (int other = 0; other < rank; ++other) {
      if (other == axis || group.one_in(3)) axes.push_back(other);
    }
    group.anchor(group.pick<ir::Op>(
        {op::Reduce{group.pick({Sum, Mean}), axes}, op::Reduce{group.pick({Min, Max}), axes},
         op::Softmax{axis, group.one_in(2)}, op::Norm{axes, 1e-3F, group.one_in(2)}}));
    group.epilogue();
  });
}

TEST(CpuTactics, LinesSideBySide) {
  for (const Layout output : {Layout::ChannelsLast, Layout::Any}) {
    check_groups(60, output, {"lines"}, [](RandomGroup& group) {
      const bool wide = group.one_in(4);
      group.input({group.between(1, 2), group.between(4, wide ? 600 : 40),
                   group.between(1, wide ? 3 : 60), group.between(1, wide ? 400 : 60)},
                  Layout::ChannelsLast);
      if (group.one_in(4)) group.spoil(0);
      group.anchor(group.one_in(4) ? ir::Op(op::Softmax{3})
                                   : op::Norm{{2, 3}, 1e-3F, !group.one_in(4)});
    });
  }
}

TEST(CpuTactics, GroupsOfChannels) {
  for (const Layout output : {Layout::Dense, Layout::Any}) {
    check_groups(20, output, {"lines"}, [](RandomGroup& group) {
      group.input({group.between(1, 2), group.between(2, group.pick({50, 1500})),
                   group.between(2, 40), group.between(2, 20)},
                  Layout::Dense);
      if (group.one_in(4)) group.spoil(0);
      group.anchor(op::Norm{{1, 3}, 1e-3F});
    });
  }
}

TEST(CpuTactics, PositionsOfExtremes) {
  check_groups(300, Layout::Any, {"reduce"}, [](RandomGroup& group) {
    const int rank = group.pick({1, 2, 3});
    group.input(lopsided(group, rank));
    if (group.one_in(2)) group.roughen();
    if (group.one_in(4)) group.spoil(0);
    group.anchor(op::ArgReduce{static_cast<int>(group.between(0, rank - 1)), group.one_in(2),
                               group.one_in(2)});
  });
}

TEST(CpuTactics, RunningSums) {
  check_groups(150, Layout::Any, {"accumulate"}, [](RandomGroup& group) {
    const int rank = group.pick({1, 2, 3});
    const DType dtype = group.pick({DType::Float32, DType::Int32, DType::Int64});
    group.input(lopsided(group, rank), Layout::Any, false, dtype, 1000);
    group.anchor(op::Accumulate{static_cast<int>(group.between(0, rank - 1)), group.one_in(3),
                                group.one_in(2), group.one_in(2)});
  });
}

TEST(CpuTactics, ProductReduction) {
  check_groups(30, Layout::Any, {"reduce"}, [](RandomGroup& group) {
    group.input({group.between(1, 4), group.between(1, 40)});
    group.anchor(op::Reduce{op::Reduce::Kind::Product, {group.pick({0, 1})}});
  });
}

}  // namespace
}  // namespace conrod::cpu
