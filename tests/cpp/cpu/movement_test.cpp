// Tactics that move or pick elements against the reference operations, on seeded random groups.
#include <gtest/gtest.h>

#include "cpu/random_group.h"

namespace conrod::cpu {
namespace {

namespace op = ir::op;
using Layout = RandomGroup::Layout;

Shape joined(std::initializer_list<Shape> parts) {
  Shape all;
  for (const Shape& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

DType any_type(RandomGroup& group) {
  return group.pick({DType::UInt8, DType::Float16, DType::Float32, DType::Float32, DType::Int64});
}

TEST(CpuTactics, Copy) {
  check_groups(200, Layout::Any, {"copy"}, [](RandomGroup& group) {
    group.set_shape(group.one_in(4) ? group.shape(2, 150)
                                    : lopsided(group, group.pick({0, 1, 3, 4})));
    group.load(any_type(group));
  });
}

TEST(CpuTactics, Pad) {
  check_groups(400, Layout::Any, {"pad"}, [](RandomGroup& group) {
    using enum op::Pad::Mode;
    const int rank = group.pick({1, 2, 3});
    const DType dtype = any_type(group);
    group.input(lopsided(group, rank), Layout::Any, false, dtype);
    group.input({}, Layout::Any, true, dtype);
    op::Pad pad{.mode = group.pick({Constant, Edge, Reflect, Wrap})};
    for (int axis = 0; axis < rank; ++axis) {
      pad.before.emplace_back(group.between(0, 2));
      pad.after.emplace_back(group.between(0, 2));
    }
    group.anchor(pad);
  });
}

TEST(CpuTactics, Blend) {
  check_groups(150, Layout::Any, {"blend"}, [](RandomGroup& group) {
    const int rank = group.pick({1, 2, 3, 4});
    const auto axis = static_cast<int>(group.between(0, rank - 1));
    const Shape shape = lopsided(group, rank);
    group.input(shape);
    if (group.one_in(4)) group.spoil(0);
    const int64_t count = group.between(1, 40);
    for (int64_t taps = group.between(1, 4); taps > 0; --taps) {
      group.input({count}, Layout::Any, group.one_in(2), DType::Int64, shape[axis]);
      group.input({count});
    }
    group.anchor(op::Blend{axis});
    group.epilogue();
  });
}

TEST(CpuTactics, RoiAlign) {
  check_groups(80, Layout::Any, {"roi align"}, [](RandomGroup& group) {
    const int64_t boxes = group.between(1, 6);
    group.input({1, group.between(1, 90), group.between(1, 20), group.between(1, 20)},
                Layout::ChannelsLast);
    group.input({boxes, 4});
    group.input({boxes}, Layout::Any, false, DType::Int64, 0);
    group.anchor(op::RoiAlign{group.between(1, 7), group.between(1, 7), group.between(0, 3),
                              group.pick({1.F, 15.F, 40.F}), group.one_in(2), false});
    group.epilogue();
  });
}

TEST(CpuTactics, GatherByTuples) {
  check_groups(150, Layout::Any, {"gather"}, [](RandomGroup& group) {
    const Shape batch = group.shape(group.pick({0, 0, 1, 2}), 3);
    const int64_t depth = group.between(1, 3);
    group.input(joined({batch, Shape(depth, 4), lopsided(group, group.pick({0, 1, 2}))}),
                Layout::Any, false, any_type(group), 100);
    group.input(joined({batch, group.shape(group.pick({0, 1, 2}), 5), {depth}}), Layout::Any, false,
                group.pick({DType::Int32, DType::Int64}), 4);
    group.anchor(op::GatherNd{static_cast<int>(batch.size())});
  });
}

TEST(CpuTactics, Scatter) {
  check_groups(300, Layout::Any, {"scatter"}, [](RandomGroup& group) {
    using enum op::Combine;
    const op::Combine combine = group.pick({Replace, Replace, Replace, Add, Mul, Min, Max});
    const DType dtype = combine == Replace ? any_type(group) : DType::Float32;
    const Shape addressed(group.between(1, 2), 4);
    const Shape rest = lopsided(group, group.pick({0, 1, 2}));
    const bool elements = group.one_in(2);
    const Shape places =
        elements ? Shape{group.between(1, 9)} : group.shape(group.pick({0, 1, 2}), 5);
    const Shape updates = joined({places, elements ? group.thinned(rest) : rest});
    group.input(joined({elements ? Shape{4} : addressed, rest}), Layout::Any, false, dtype, 100);
    group.input(elements ? updates : joined({places, {std::ssize(addressed)}}), Layout::Any, false,
                group.pick({DType::Int32, DType::Int64}), 4);
    group.input(updates, Layout::Any, false, dtype, 100);
    group.anchor(elements ? ir::Op(op::ScatterElements{0, combine}) : op::ScatterNd{combine});
  });
}

TEST(CpuTactics, Gather) {
  check_groups(200, Layout::Any, {"gather"}, [](RandomGroup& group) {
    const int rank = group.pick({1, 2, 3});
    const auto axis = static_cast<int>(group.between(0, rank - 1));
    const Shape shape = lopsided(group, rank);
    const DType dtype = any_type(group);
    const bool elements = group.one_in(3);
    Shape indices = elements ? group.thinned(shape) : group.shape(group.pick({0, 1, 2}), 6);
    if (elements) indices[axis] = group.between(1, 9);
    group.input(shape, Layout::Any, group.one_in(2), dtype, 100);
    group.input(indices, Layout::Any, false, group.pick({DType::Int32, DType::Int64}), shape[axis]);
    group.anchor(elements ? ir::Op(op::GatherElements{axis}) : op::Gather{axis});
    if (dtype == DType::Float32) group.epilogue();
  });
}

TEST(CpuTactics, Suppression) {
  check_groups(60, Layout::Any, {"suppress"}, [](RandomGroup& group) {
    const int64_t images = group.between(1, 2);
    const int64_t boxes = group.pick({1, 9, 70, 3000});
    group.input({images, boxes, 4});
    group.input({images, group.pick({1, 3, 19}), boxes});
    if (group.one_in(3)) group.spoil(1);
    group.input({});
    group.input({});
    group.anchor(op::Suppress{group.one_in(2), group.pick({1, 5, 40})});
  });
}

}  // namespace
}  // namespace conrod::cpu
