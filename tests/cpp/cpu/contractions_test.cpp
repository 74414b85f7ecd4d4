// Convolutions, pooling, products and attention against the reference operations, on seeded random
// groups.
#include <gtest/gtest.h>

#include "cpu/machine.h"
#include "cpu/random_group.h"

namespace conrod::cpu {
namespace {

namespace op = ir::op;
using ir::Fn;
using Layout = RandomGroup::Layout;

ir::Window random_window(RandomGroup& group, int rank) {
  ir::Window window;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = rank < 3 ? group.pick({1, 1, 2, 3, 3, 5, 7}) : group.between(1, 3);
    window.size.push_back(size);
    window.stride.push_back(group.pick({1, 1, 1, 2, 2, 3}));
    window.dilation.push_back(group.pick({1, 1, 1, 1, 2, 4}));
    window.pad_before.emplace_back(group.one_in(3) ? 0 : group.between(0, size));
    window.pad_after.emplace_back(group.one_in(3) ? 0 : group.between(0, size));
  }
  return window;
}

/// An input that gives each axis up to about `most` outputs.
Shape image_for(RandomGroup& group, const ir::Window& window, int64_t channels, int64_t most) {
  Shape shape = {group.between(1, 2), channels};
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t pads = (window.pad_before[axis] + window.pad_after[axis]).value();
    shape.push_back(std::max<int64_t>(window.span(axis) - pads, 1) +
                    group.between(0, (most - 1) * window.stride[axis]));
  }
  return shape;
}

struct ConvSizes {
  int64_t channels, columns, groups, most;
};

void add_conv(RandomGroup& group, const ir::Window& window, const ConvSizes& sizes, Layout layout,
              bool constant) {
  group.input(image_for(group, window, sizes.channels * sizes.groups, sizes.most), layout);
  Shape filter = {sizes.columns * sizes.groups, sizes.channels};
  filter.insert(filter.end(), window.size.begin(), window.size.end());
  group.input(filter, Layout::Any, constant);
  if (group.one_in(6)) group.spoil(0);
  group.anchor(op::Conv{window, sizes.groups});
  group.epilogue();
}

int64_t extent_for(int rank) { return std::array{0, 400, 22, 7}[rank]; }

TEST(CpuTactics, Convolution) {
  check_groups(200, Layout::ChannelsLast, {"direct"}, [](RandomGroup& group) {
    const int rank = group.pick({1, 2, 2, 3});
    const ir::Window window =
        group.one_in(6) ? ir::Window::plain(Shape(rank, 1)) : random_window(group, rank);
    const int64_t groups = group.pick({1, 1, 1, 2, 3});
    add_conv(group, window,
             {group.between(1, 9), group.between(1, 90 / groups), groups, extent_for(rank)},
             group.one_in(3) ? Layout::Any : Layout::ChannelsLast, !group.one_in(4));
  });
}

TEST(CpuTactics, ConvolutionWithLongSums) {
  check_groups(12, Layout::ChannelsLast, {"direct"}, [](RandomGroup& group) {
    ir::Window window = ir::Window::plain({group.between(1, 3), group.between(1, 3)});
    window.pad_before[0] = group.between(0, 1);
    add_conv(group, window, {group.between(300, 1200), group.between(1, 20), 1, 4},
             Layout::ChannelsLast, true);
  });
}

TEST(CpuTactics, ConvolutionToFewChannels) {
  check_groups(60, Layout::ChannelsLast, {"direct dots"}, [](RandomGroup& group) {
    const int rank = group.pick({1, 2, 2, 3});
    add_conv(group, random_window(group, rank),
             {group.pick({16, 32, 144}), group.pick({1, 1, 2, 3, 4}), group.pick({1, 1, 2}), 5},
             Layout::ChannelsLast, !group.one_in(4));
  });
}

TEST(CpuTactics, ConvolutionMostlyOfPadding) {
  check_groups(40, Layout::ChannelsLast, {"direct"}, [](RandomGroup& group) {
    ir::Window window = ir::Window::plain(group.pick<Shape>({{3, 3}, {2, 5}, {2, 3, 3}}));
    for (int axis = 0; axis < window.rank(); ++axis) {
      window.dilation[axis] = group.between(2, 9);
      window.pad_before[axis] = window.pad_after[axis] = window.span(axis) / 2;
    }
    add_conv(group, window,
             {group.pick({3, 16, 160}), group.between(1, 20), 1, window.rank() == 2 ? 18 : 5},
             Layout::ChannelsLast, true);
  });
}

/// The factors are powers of two, so every way to merge them gives the same levels.
void requantise(RandomGroup& group) {
  const auto with = [&](Fn fn, int x, float number) {
    return group.apply(fn, {x, group.immediate(number)});
  };
  const auto widened = [&](int bytes) {
    const int wide = with(Fn::Add, group.apply(Fn::Cast, {bytes}), group.pick({0.F, -3.F, -128.F}));
    return with(Fn::Mul, wide, 0.5F);
  };
  const auto narrowed = [&](int x) {
    x = with(Fn::Add, group.apply(Fn::Round, {with(Fn::Div, x, 2)}), group.pick({0.F, 7.F, 128.F}));
    return group.apply(Fn::Cast, {x}, group.pick({DType::UInt8, DType::Int8}));
  };
  int x = with(Fn::Mul, group.apply(Fn::Cast, {0}), 0x1p-8F);
  for (int64_t count = group.between(0, 4); count > 0; --count) {
    switch (group.between(0, 5)) {
      case 0: x = widened(narrowed(x)); break;
      case 1: x = group.apply(Fn::Add, {x, widened(group.load(DType::UInt8))}); break;
      case 2: x = with(Fn::Max, x, group.pick({0.F, -2.5F})); break;
      case 3: x = with(Fn::Min, x, group.pick({6.F, 20.25F})); break;
      case 4: x = with(Fn::Mul, x, group.pick({2.F, -1.F})); break;
      default: x = with(Fn::Add, x, 0.75F);
    }
  }
  if (!group.one_in(3)) narrowed(x);
}

void check_bytes(int count, Layout layout, const char* tactic,
                 FunctionRef<void(RandomGroup&)> add_anchor) {
  if (available_dots(available_isas().back()).empty()) GTEST_SKIP() << "no kernels for bytes";
  check_groups(count, layout, {tactic}, [&](RandomGroup& group) {
    add_anchor(group);
    if (!group.one_in(5)) requantise(group);
  });
}

TEST(CpuTactics, ConvolutionOfBytes) {
  check_bytes(150, Layout::ChannelsLast, "direct int8", [](RandomGroup& group) {
    const int rank = group.pick({1, 2, 2, 3});
    const ir::Window window = random_window(group, rank);
    const int64_t groups = group.pick({1, 1, 2});
    const int64_t channels = 4 * (group.one_in(8) ? group.pick({16, 17, 64}) : group.between(1, 3));
    group.input(image_for(group, window, channels * groups, extent_for(rank) / 2),
                Layout::ChannelsLast, false, DType::UInt8, 256);
    Shape filter = {group.between(1, 80 / groups) * groups, channels};
    filter.insert(filter.end(), window.size.begin(), window.size.end());
    group.input(filter, Layout::Any, true, DType::Int8, 128);
    group.anchor(op::Conv{window, groups});
  });
}

TEST(CpuTactics, ProductOfBytes) {
  check_bytes(300, Layout::Rows, "product int8", [](RandomGroup& group) {
    const int64_t depth = 4 * (group.one_in(30) ? 1100 : group.between(1, 20));
    group.input({group.between(1, 3), group.between(1, 15), depth}, Layout::Rows, false,
                DType::UInt8, 256);
    group.input({depth, group.between(1, 100)}, Layout::Any, true, DType::Int8, 128);
    group.anchor(op::MatMul{});
  });
}

TEST(CpuTactics, ContractionsOfHalves) {
  if (fast_halves(available_isas().back()) == nullptr) GTEST_SKIP() << "no kernels for bfloat16";
  check_groups(60, Layout::ChannelsLast, {"direct bf16"}, [](RandomGroup& group) {
    group.coarsen();
    const int rank = group.pick({1, 2, 2, 3});
    const ir::Window window =
        group.one_in(4) ? ir::Window::plain(Shape(rank, 1)) : random_window(group, rank);
    const int64_t channels = group.one_in(6) ? group.pick({32, 35, 128}) : group.between(1, 20);
    add_conv(group, window,
             {channels, group.between(1, 70), group.pick({1, 2}), extent_for(rank) / 2},
             group.one_in(4) ? Layout::Any : Layout::ChannelsLast, true);
  });
  check_groups(60, Layout::Rows, {"product bf16"}, [](RandomGroup& group) {
    group.coarsen();
    const int64_t depth = group.one_in(20) ? 2200 : group.between(1, 80);
    const int64_t stack = group.between(1, 3);
    group.input({stack, group.between(1, 50), depth}, Layout::Rows);
    group.input({group.pick<int64_t>({1, stack}), depth, group.between(1, 100)}, Layout::Any, true);
    group.anchor(op::MatMul{});
    group.epilogue();
  });
}

TEST(CpuTactics, Winograd) {
  const std::vector<std::string> names = {"winograd 1x2x2", "winograd 1x4x4", "winograd 2x2x2",
                                          "winograd 2x4x4", "winograd 4x2x2", "winograd 4x4x4"};
  check_groups(60, Layout::ChannelsLast, names, [](RandomGroup& group) {
    auto window = ir::Window::plain(group.pick<Shape>({{3, 3}, {1, 3, 3}, {3, 1, 1}, {3, 3, 3}}));
    for (int axis = 0; axis < window.rank(); ++axis) {
      window.pad_before[axis] = group.pick({0, 1, 1, 1, 3});
      window.pad_after[axis] = group.pick({0, 1, 1, 1, 3});
    }
    const int64_t channels = group.pick<int64_t>({16, group.between(8, 20), group.between(8, 70)});
    add_conv(group, window,
             {channels, group.between(8, channels > 20 ? 20 : 90), 1, window.rank() == 2 ? 30 : 7},
             Layout::ChannelsLast, true);
  });
}

TEST(CpuTactics, WinogradOnLongWindows) {
  const std::vector<std::string> names = {"winograd 1x4x1", "winograd 4x1x1", "winograd 4x4x1"};
  check_groups(60, Layout::ChannelsLast, names, [](RandomGroup& group) {
    const int rank = group.pick({2, 3, 3});
    ir::Window window = random_window(group, rank);
    for (int axis = 0; axis + 1 < rank; ++axis) {
      if (group.one_in(4)) continue;
      window.dilation[axis] = 1;
      window.size[axis] = group.between(2 * window.stride[axis] + 1, 4 * window.stride[axis] + 1);
    }
    add_conv(group, window, {group.between(1, 4), group.between(8, 80), 1, rank == 2 ? 50 : 7},
             group.pick({Layout::Any, Layout::ChannelsLast}), true);
  });
}

TEST(CpuTactics, DepthwiseConvolution) {
  check_groups(150, Layout::ChannelsLast, {"depthwise"}, [](RandomGroup& group) {
    const int rank = group.pick({1, 2, 2, 3});
    ir::Window window = random_window(group, rank);
    if (rank == 2 && !group.one_in(3)) window.size.assign(2, group.pick({3, 5, 7}));
    add_conv(group, window, {1, 1, group.between(2, 70), rank < 3 ? 18 : 5}, Layout::ChannelsLast,
             !group.one_in(4));
  });
}

TEST(CpuTactics, TransposedConvolution) {
  check_groups(
      100, Layout::ChannelsLast, {"transposed", "transposed depthwise"}, [](RandomGroup& group) {
        const int rank = group.pick({1, 2, 2, 3});
        const bool depthwise = group.one_in(4);
        const int64_t groups = depthwise ? group.between(2, 40) : group.pick({1, 1, 3});
        ir::Window window = random_window(group, rank);
        Shape image = {group.between(1, 2), groups * (depthwise ? 1 : group.between(1, 9))};
        Shape filter = {image[1], depthwise ? 1 : group.between(1, 80 / groups)};
        for (int axis = 0; axis < rank; ++axis) {
          image.push_back(group.between(1, extent_for(rank) / rank));
          filter.push_back(window.size[axis]);
          const int64_t crop = (window.span(axis) - 1 + image.back() - 1) / 2;
          window.pad_before[axis] = group.between(-1, std::min<int64_t>(crop, 4));
          window.pad_after[axis] = group.between(-1, std::min<int64_t>(crop, 4));
        }
        group.input(image, Layout::ChannelsLast);
        group.input(filter, Layout::Any, !group.one_in(4));
        group.anchor(op::ConvTranspose{window, groups});
        group.epilogue();
      });
}

TEST(CpuTactics, Pooling) {
  check_groups(150, Layout::ChannelsLast, {"pool"}, [](RandomGroup& group) {
    using enum op::Pool::Kind;
    const int rank = group.pick({1, 2, 2, 3});
    const ir::Window window = random_window(group, rank);
    ir::Dims overhang;
    for (const int64_t stride : window.stride) overhang.emplace_back(group.between(0, stride - 1));
    group.input(image_for(group, window, group.between(1, 90), rank < 3 ? 9 : 3),
                Layout::ChannelsLast);
    if (group.one_in(3)) group.spoil(0);
    group.anchor(op::Pool{group.pick({Max, Mean, MeanWithPads}), window, overhang});
    group.epilogue();
  });
}

Shape stacked(Shape stack, int64_t rows, int64_t columns) {
  stack.insert(stack.end(), {rows, columns});
  return stack;
}

TEST(CpuTactics, MatMul) {
  check_groups(150, Layout::Rows, {"product"}, [](RandomGroup& group) {
    const Shape stack = group.shape(group.pick({0, 0, 1, 2}), 3);
    const bool deep = group.one_in(8);
    const int64_t depth = group.between(1, deep ? 2500 : 40);
    const int64_t rows = group.between(1, deep ? 8 : group.pick({2, 20, 150}));
    group.input(stacked(group.one_in(3) ? group.thinned(stack) : stack, rows, depth),
                group.one_in(4) ? Layout::Any : Layout::Rows);
    group.input(stacked(group.pick({Shape(), stack, group.thinned(stack)}), depth,
                        group.between(1, deep ? 20 : 140)),
                Layout::Any, group.one_in(2));
    if (group.one_in(6)) group.spoil(0);
    group.anchor(op::MatMul{});
    group.epilogue();
  });
}

TEST(CpuTactics, MatMulToFewColumns) {
  check_groups(60, Layout::Rows, {"product dots"}, [](RandomGroup& group) {
    const Shape stack = group.shape(group.pick({0, 1}), 3);
    const int64_t depth = group.between(25, group.pick({200, 2500}));
    group.input(stacked(stack, group.between(1, 30), depth), Layout::Rows);
    group.input(stacked(group.pick({Shape(), stack}), depth, group.pick({1, 1, 2, 4})), Layout::Any,
                group.one_in(2));
    if (group.one_in(6)) group.spoil(0);
    group.anchor(op::MatMul{});
    group.epilogue();
  });
}

void add_attention(RandomGroup& group) {
  const Shape heads = group.shape(group.pick({0, 1, 2}), 3);
  Shape sizes = group.shape(4, 80);
  if (group.one_in(3)) sizes[0] = 1;
  const Layout layout = group.pick({Layout::Any, Layout::Rows});
  group.input(stacked(heads, sizes[0], sizes[1]), Layout::Rows);
  group.input(stacked(heads, sizes[2], sizes[1]), layout);
  group.input(stacked(heads, sizes[2], sizes[3]), layout);
  if (group.one_in(2)) {
    group.input(group.thinned(stacked(group.pick({Shape(), heads}), sizes[0], sizes[2])));
    if (group.one_in(2)) group.spoil(3);
  }
  group.anchor(op::Attention{0.3F});
}

TEST(CpuTactics, Attention) {
  check_groups(60, Layout::Rows, {"attention"}, [](RandomGroup& group) {
    add_attention(group);
    group.epilogue();
  });
}

TEST(CpuTactics, AttentionOfHalves) {
  if (available_isas().back() != simd::Isa::Amx) GTEST_SKIP() << "no tile registers";
  check_groups(60, Layout::Rows, {"attention bf16"}, [](RandomGroup& group) {
    group.coarsen();
    add_attention(group);
  });
}

}  // namespace
}  // namespace conrod::cpu
