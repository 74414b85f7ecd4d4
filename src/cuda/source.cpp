#include "cuda/source.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "cuda/formula.h"
#include "cuda/toolbox.h"
#include "reference/evaluate.h"

namespace conrod::cuda {
namespace {

using plan::Operand;
using Step = plan::Formula::Step;

/// Axes that step evenly through memory.
struct Run {
  ir::Dim size;
  ir::Dim stride;
};

/// Innermost first.
std::vector<Run> runs_of(const Operand& operand, const ir::Axes& axes) {
  std::vector<Run> runs;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const ir::Dim& size = operand.shape[*axis];
    const ir::Dim& stride = operand.strides[*axis];
    if (size == 1) continue;
    if (!runs.empty() && stride == runs.back().stride * runs.back().size) {
      runs.back().size = runs.back().size * size;
    } else {
      runs.push_back({size, stride});
    }
  }
  return runs;
}

const char* access_of(const Operand& operand, const Indexing& indexing, int width) {
  if (is_vectorised(operand, indexing, width)) return "Aligned";
  if (!extent(operand.shape, indexing.back()).is_multiple_of(width)) return "Ragged";
  const std::vector<Run> runs = runs_of(operand, indexing.back());
  return runs[0].stride == 0 && runs[0].size.is_multiple_of(width) ? "Uniform" : "Strided";
}

std::string value_type(DType dtype) { return is_half(dtype) ? "float" : type_name(dtype).value(); }

/// Spelled by its bits, which is exact for every value.
std::string literal(const Tensor& scalar) {
  const Tensor value =
      is_half(scalar.dtype()) ? reference::convert(scalar, DType::Float32) : scalar;
  uint64_t bits = 0;
  std::memcpy(&bits, value.data(), value.byte_size());
  if (value.dtype() == DType::Float32) return fmt::format("__uint_as_float({:#x}U)", bits);
  if (value.dtype() == DType::Float64) return fmt::format("__longlong_as_double({:#x}ULL)", bits);
  return fmt::format("static_cast<{}>({:#x}ULL)", value_type(value.dtype()), bits);
}

std::string application(const Step& step, bool rough) {
  const std::string arguments =
      join(step.arguments, ", ", [](int i) { return fmt::format("s{}", i); });
  if (step.fn == ir::Fn::Cast || step.fn == ir::Fn::Bitcast) {
    return fmt::format("fn_{}<{}>({})", step.fn, type_name(step.dtype).value(), arguments);
  }
  const bool has_rough_form =
      step.fn == ir::Fn::Sigmoid || step.fn == ir::Fn::Gelu || step.fn == ir::Fn::GeluTanh;
  const bool takes_it = rough && has_rough_form && step.dtype == DType::Float32;
  const std::string call = fmt::format("{}_{}({})", takes_it ? "rough" : "fn", step.fn, arguments);
  // A model that is written in 16 bits rounds after every step.
  return is_half(step.dtype) ? fmt::format("fn_cast<{}>({})", type_name(step.dtype).value(), call)
                             : call;
}

}  // namespace

ir::Dim extent(const ir::Dims& shape, const ir::Axes& axes) {
  ir::Dim count = 1;
  for (const int axis : axes) count = count * shape[axis];
  return count;
}

bool is_vectorised(const Operand& operand, const Indexing& indexing, int width) {
  std::vector<Run> runs = runs_of(operand, indexing.back());
  if (width == 1 || (!runs.empty() && extent(operand.shape, indexing.back()) == 0)) return true;
  const int64_t size = size_of(operand.dtype);
  const int64_t bytes = std::min<int64_t>(16, width * size);
  if (runs.empty() || runs[0].stride != 1 || !runs[0].size.is_multiple_of(width) ||
      operand.alignment % bytes != 0) {
    return false;
  }
  runs.erase(runs.begin());
  for (size_t index = 0; index + 1 < indexing.size(); ++index) {
    std::ranges::copy(runs_of(operand, indexing[index]), std::back_inserter(runs));
  }
  return std::ranges::all_of(
      runs, [&](const Run& run) { return run.stride.is_multiple_of(bytes / size); });
}

std::optional<std::string> type_name(DType dtype) {
  switch (dtype) {
    case DType::Float32: return "float";
    case DType::Float64: return "double";
    case DType::Float16: return "half";
    case DType::BFloat16: return "bfloat";
    case DType::Bool: return "bool";
    case DType::Int8: return "signed char";
    case DType::Int16: return "short";
    case DType::Int32: return "int";
    case DType::Int64: return "long long";
    case DType::UInt8: return "unsigned char";
    case DType::UInt16: return "u16";
    case DType::UInt32: return "u32";
    case DType::UInt64: return "u64";
    default: return std::nullopt;
  }
}

struct Source::FormulaNames {
  std::string formula;
  /// Followed by a number.
  std::string load;
  std::string result_type;
};

Source::Source(std::string file, const plan::Group& group, const Indexing& indexing, int width)
    : file_(std::move(file)), inputs_(group.inputs.size()), outputs_(group.outputs.size()) {
  constant("WIDTH", width);
  output("Output", 0, group.output(), indexing, width);
  define_formula({"Epilogue", "Load", "Output::Value"}, group, indexing, width);
}

Source& Source::constant(const std::string& name, int64_t value) {
  body_ += fmt::format("constexpr int {} = {};\n", name, value);
  return *this;
}

Source& Source::real(const std::string& name, float value) {
  return macro(name, literal(Tensor::scalar(value)));
}

Source& Source::macro(const std::string& name, const std::string& text) {
  body_ += fmt::format("#define {} {}\n", name, text);
  return *this;
}

Source& Source::size(const std::string& name, const ir::Dim& value) {
  return macro(name, expression(value));
}

Source& Source::sizes(const std::string& name, const ir::Dims& values) {
  std::string choice;
  for (size_t i = 0; i < values.size(); ++i) {
    choice += i + 1 < values.size() ? fmt::format("(i) == {} ? {} : ", i, expression(values[i]))
                                    : expression(values[i]);
  }
  return macro(name + "(i)", fmt::format("({})", values.empty() ? "Index(0)" : choice));
}

Source& Source::input(const std::string& name, int slot, const Operand& operand,
                      const Indexing& indexing, int width) {
  define_operand(name, fmt::format("input[{}]", slot), operand, indexing, width);
  return *this;
}

Source& Source::output(const std::string& name, int slot, const Operand& operand,
                       const Indexing& indexing, int width) {
  define_operand(name, fmt::format("output[{}]", slot), operand, indexing, width);
  return *this;
}

Source& Source::first_formula(const plan::Group& group, const Indexing& indexing, int width) {
  define_formula({"First", "FirstLoad", value_type(group.output().dtype)}, group, indexing, width);
  return spans(group.output());
}

Source& Source::spans(const Operand& operand) {
  ir::Dim span = 0;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    span = span + operand.shape[axis] * ir::max(operand.strides[axis], -operand.strides[axis]);
  }
  reaches(span);
  reaches(ir::product(operand.shape));
  return *this;
}

std::string Source::header() const {
  return fmt::format(
      "#pragma once\n"
      "typedef {0} Index;\n"
      "typedef unsigned {0} Unsigned;\n"
      "constexpr int INPUTS = {1}, OUTPUTS = {2}, SIZES = {3};\n"
      "#include \"operand.cuh\"\n{4}",
      wide_ ? "long long" : "int", inputs_, outputs_, arguments_.size(), body_);
}

void Source::define_operand(const std::string& name, const std::string& data,
                            const Operand& operand, const Indexing& indexing, int width) {
  spans(operand);
  std::string row = "0";
  for (size_t index = 0; index + 1 < indexing.size(); ++index) {
    row += offset(operand, indexing[index], fmt::format("row.at[{}]", index));
  }
  const std::string column = "0" + offset(operand, indexing.back(), "column");
  body_ += fmt::format(
      "struct {0} : Operand<{0}, {1}, Access::{2}, {3}> {{\n"
      "  static INLINE Stored* data(const Args& args) {{ return static_cast<Stored*>(args.{4}); "
      "}}\n"
      "  static INLINE Index columns(const Args& args) {{ return {5}; }}\n"
      "  static INLINE Index row_offset(const Args& args, const Row& row) {{ return {6}; }}\n"
      "  static INLINE Index column_offset(const Args& args, Index column) {{ return {7}; }}\n"
      "}};\n",
      name, type_name(operand.dtype).value(), access_of(operand, indexing, width), width, data,
      expression(extent(operand.shape, indexing.back())), row, column);
}

void Source::define_formula(const FormulaNames& names, const plan::Group& group,
                            const Indexing& indexing, int width) {
  // Only where the user asked for less precision, not where the model itself narrows.
  const bool rough =
      is_half(group.output().dtype) && group.formula.steps.back().dtype == DType::Float32;
  std::string members;
  std::string loads;
  std::string steps;
  for (const int number : live_steps(group.formula)) {
    const Step& step = group.formula.steps[number];
    std::string value = "anchor";
    if (step.kind == Step::Kind::Load) {
      const std::string load = fmt::format("{}{}", names.load, number);
      input(load, step.input, group.inputs[step.input], indexing, width);
      members += fmt::format(" {}::Loaded s{};", load, number);
      loads += load + "::load(args, row, column), ";
      value = fmt::format("loaded.s{}[i]", number);
    } else if (step.kind == Step::Kind::Immediate) {
      value = literal(step.value);
    } else if (step.kind == Step::Kind::Apply) {
      value = application(step, rough);
    }
    steps += fmt::format("    const {} s{} = {};\n", value_type(step.dtype), number, value);
  }
  std::string result = fmt::format("s{}", group.formula.steps.size() - 1);
  const auto rounding =
      group.output().dtype == DType::UInt8 ? rounding_to_bytes(group.formula) : std::nullopt;
  if (rounding) result = fmt::format("{{round_and_add(s{}, {})}}", rounding->step, rounding->zero);
  body_ += fmt::format(
      "struct {} {{\n"
      "  using Result = {};\n"
      "  struct Loaded {{{} }};\n"
      "  static INLINE Loaded load(const Args& args, const Row& row, Index column) {{ return "
      "{{{}}}; }}\n"
      "  template <class T> static INLINE Result apply(T anchor, const Loaded& loaded, int i) {{\n"
      "{}    return {};\n"
      "  }}\n"
      "}};\n",
      names.formula, rounding ? "Level" : names.result_type, members, loads, steps, result);
}

/// The terms, each with its plus sign, that `index` adds to an offset.
std::string Source::offset(const Operand& operand, const ir::Axes& axes, const std::string& index) {
  const std::vector<Run> runs = runs_of(operand, axes);
  std::string terms;
  ir::Dim inner = 1;
  for (const Run& run : runs) {
    if (run.stride != 0) {
      std::string coordinate =
          inner == 1 ? index : fmt::format("over({}, {})", index, expression(inner));
      if (&run != &runs.back())
        coordinate = fmt::format("modulo({}, {})", coordinate, expression(run.size));
      terms += fmt::format(" + {} * {}", coordinate, expression(run.stride));
    }
    inner = inner * run.size;
  }
  return terms;
}

std::string Source::expression(const ir::Dim& dim) {
  reaches(dim);
  if (dim == INT64_MIN) return "Index(1ULL << 63)";
  if (dim.is_constant()) return fmt::format("Index({})", dim);
  const auto number = std::ranges::find(arguments_, dim) - arguments_.begin();
  if (number == std::ssize(arguments_)) arguments_.push_back(dim);
  return fmt::format("Index(args.size[{}])", number);
}

/// Indices are 32 bits wide, which is faster, if they leave room for the threads past the end.
void Source::reaches(const ir::Dim& dim) {
  constexpr int64_t kNarrow = int64_t{1} << 30;
  const ir::Interval bounds = dim.bounds();
  wide_ |= bounds.low < -kNarrow || bounds.high > kNarrow;
}

}  // namespace conrod::cuda
