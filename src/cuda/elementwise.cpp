#include <algorithm>

#include "cuda/generated.h"
#include "cuda/tactics.h"
#include "plan/strides.h"

namespace conrod::cuda {

ir::Axes memory_order(const plan::Operand& operand) {
  constexpr int64_t kAnySize = 7;
  ir::Symbols symbols;
  for (const ir::Dim& stride : operand.strides) stride.collect_symbols(symbols);
  ir::Binding binding;
  for (const std::string& name : symbols) binding[name] = kAnySize;
  return plan::order_of(operand.shape, operand.strides, binding);
}

int width_for(DType dtype, const ir::Dim& count) {
  auto width = static_cast<int>(std::min<int64_t>(8, 16 / size_of(dtype)));
  while (!count.is_multiple_of(width)) width /= 2;
  return width;
}

std::unique_ptr<plan::Kernel> make_map(Toolbox& toolbox, const plan::Group& group) {
  const plan::Operand& output = group.output();
  const auto* listed = group.anchored<ir::op::Sizes>();
  const Indexing flat = {group.anchor ? plan::row_major(output.rank()) : memory_order(output)};
  const ir::Dim count = ir::product(output.shape);
  const int width = width_for(output.dtype, count);
  Source source("map.cu", group, flat, width);
  source.size("COUNT", count).flag("LISTED", listed != nullptr);
  source.sizes("VALUES", listed != nullptr ? listed->values : ir::Dims());
  return generate(toolbox, source, Grid::covering(count / width));
}

Tactics map_tactics(const Request& request) {
  return {{"elementwise", [request] { return make_map(request.toolbox, request.group); }}};
}

Tactics pad_tactics(const Request& request) {
  const auto make = [request] {
    const plan::Group& group = request.group;
    const auto& pad = *group.anchored<ir::op::Pad>();
    const plan::Operand& x = group.inputs[0];
    const ir::Dims& shape = group.output().shape;
    ir::Axes rows = memory_order(group.output());
    ir::Axes columns;
    while (!rows.empty() && pad.before[rows.back()] == 0 && pad.after[rows.back()] == 0) {
      columns.insert(columns.begin(), rows.back());
      rows.pop_back();
    }
    const auto along_rows = [&](const ir::Dims& dims) {
      ir::Dims picked;
      for (const int axis : rows) picked.push_back(dims[axis]);
      return picked;
    };
    const int width = width_for(group.output().dtype, extent(shape, columns));
    Source source("pad.cu", group, {rows, columns}, width);
    source.input("X", 0, x, {rows, columns}, width).input("Fill", 1, group.inputs[1], {{}}, 1);
    source.size("ROWS", extent(shape, rows)).size("COLUMNS", extent(shape, columns));
    source.constant("RANK", std::ssize(rows)).constant("MODE", static_cast<int>(pad.mode));
    source.sizes("IN_SIZES", along_rows(x.shape)).sizes("IN_STRIDES", along_rows(x.strides));
    source.sizes("OUT_SIZES", along_rows(shape)).sizes("BEFORE", along_rows(pad.before));
    return generate(request.toolbox, source, Grid::covering(ir::product(shape) / width));
  };
  return {{"pad", make}};
}

}  // namespace conrod::cuda
