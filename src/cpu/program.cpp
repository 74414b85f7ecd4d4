#include "cpu/program.h"

#include <algorithm>
#include <bit>

#include "cpu/compounds.h"
#include "cpu/words.h"

namespace conrod::cpu {
namespace {

using ir::Fn;
using Step = plan::Formula::Step;
using FormulaSteps = std::vector<Step>;

constexpr int kSlots = 16;
constexpr int64_t kSlotFloats = 1024;

bool is_native(DType dtype) { return dtype == DType::Float32 || dtype == DType::Bool; }

bool is_byte(DType dtype) { return dtype == DType::UInt8 || dtype == DType::Int8; }

/// Whether a value lies in memory as it does in a slot. An Int32 keeps its bits there.
bool is_word(DType dtype) { return dtype == DType::Float32 || dtype == DType::Int32; }

using Widen = void (*)(Strided<const void> from, Strided<float> to, const Block& block);

/// A BFloat16 in memory.
struct Half {
  uint16_t bits;

  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }
};

template <class T>
void widen(Strided<const void> from, Strided<float> to, const Block& block) {
  constexpr int kBatch = 16;  // a loop of fixed length, which the compiler vectorises
  for (int64_t row = 0; row < block.rows; ++row) {
    const T* in = static_cast<const T*>(from.data) + row * from.row_step;
    float* out = to.data + row * to.row_step;
    int64_t column = 0;
    for (; from.column_step == 1 && column + kBatch <= block.columns; column += kBatch) {
      std::array<T, kBatch> batch;
      std::copy_n(in + column, kBatch, batch.begin());
      for (int i = 0; i < kBatch; ++i) out[column + i] = static_cast<float>(batch[i]);
    }
    for (; column < block.columns; ++column)
      out[column] = static_cast<float>(in[column * from.column_step]);
  }
}

void gather_floats(Strided<const void> from, Strided<float> to, const Block& block) {
  copy_matrix(sizeof(float), from, {to.data, to.row_step, 1}, block.rows, block.columns);
}

/// Null for a type that cannot be loaded.
Widen widener(DType dtype) {
  switch (dtype) {
    case DType::Float32:
    case DType::Int32: return gather_floats;
    case DType::BFloat16: return widen<Half>;
    case DType::Bool:
    case DType::UInt8: return widen<uint8_t>;
    case DType::Int8: return widen<int8_t>;
    case DType::Int64: return widen<int64_t>;
    default: return nullptr;
  }
}

void store_truths(const simd::Strip& from, Strided<void> to, const Block& block) {
  for (int64_t row = 0; row < block.rows; ++row) {
    bool* out = static_cast<bool*>(to.data) + row * to.row_step;
    for (int64_t column = 0; column < block.columns; ++column) {
      out[column * to.column_step] = from.data[row * from.pitch + column] != 0;
    }
  }
}

void store_bytes(const simd::MapKernels& map, const simd::Strip& from, Strided<void> to,
                 const Block& block) {
  if (to.column_step == 1) {
    for (int64_t row = 0; row < block.rows; ++row) {
      map.narrow(from.data + row * from.pitch, static_cast<uint8_t*>(to.data) + row * to.row_step,
                 block.columns);
    }
    return;
  }
  std::array<uint8_t, kSlotFloats> bytes;
  map.narrow(from.data, bytes.data(), (block.rows - 1) * from.pitch + block.columns);
  copy_matrix(1, {bytes.data(), from.pitch, 1}, to, block.rows, block.columns);
}

/// Whether floats can stand for the operands and the result of `step`.
bool works_on_floats(const Step& step, const FormulaSteps& steps) {
  if (step.fn == Fn::Cast) return step.dtype == DType::Float32;
  const bool logical = ir::gives_bool(step.fn) || step.fn == Fn::Not || step.fn == Fn::And ||
                       step.fn == Fn::Or || step.fn == Fn::Xor || step.fn == Fn::Where;
  return (step.dtype == DType::Float32 || (step.dtype == DType::Bool && logical)) &&
         std::ranges::all_of(step.arguments, [&](int i) { return is_native(steps[i].dtype); });
}

/// For a step that takes or gives Int32. Null if there is no kernel.
simd::Map map_on_integers(const Step& step, DType from, const simd::MapKernels& map) {
  if (from != DType::Int32) return step.fn == Fn::Cast && is_byte(from) ? map.to_integer : nullptr;
  const DType gives = step.fn == Fn::Cast ? DType::Float32 : DType::Int32;
  return step.dtype == gives ? map.find_on_integers(step.fn) : nullptr;
}

/// Rows of a pixel's colours or a box's corners would leave most of each vector empty.
Grid widened(Grid grid) {
  constexpr int64_t kNarrow = 4;
  if (grid.columns.count() > kNarrow || grid.rows.inner() < 4 * simd::kMaxLanes) return grid;
  Loops columns = grid.rows.take_inner();
  grid.rows.put_inner(grid.columns);
  return {std::move(grid.rows), std::move(columns)};
}

class ElementwiseJob : public Job {
 public:
  explicit ElementwiseJob(const Problem& problem)
      : Job(problem),
        program_(problem, widened(Grid::following_output(problem.output.shape, problem.strides())),
                 {}) {}

 private:
  void compute(const plan::Arguments& arguments) const override {
    program_.run(arguments, machine_);
  }

  Program program_;
};

}  // namespace

Recipes elementwise_recipes(const Problem& typical) {
  if (!Program::accepts(typical.group, typical.machine)) return {};
  return {{"elementwise", launch<ElementwiseJob>}};
}

bool Program::accepts(const plan::Group& group, const Machine& machine) {
  const DType result = group.formula.steps.back().dtype;
  const bool narrows = result == DType::Float32 && group.output().dtype == DType::BFloat16 &&
                       takes_halves(machine, group);
  return (is_native(result) || is_byte(result) || result == DType::Int32) &&
         (result == group.output().dtype || narrows) && compile(group, machine, {});
}

Program::Program(const Problem& problem, Grid grid, std::optional<int> stored)
    : grid_(std::move(grid)),
      instructions_(compile(problem.group, problem.machine, stored).value()),
      output_type_(problem.output.dtype),
      map_(problem.machine.map),
      halves_(problem.machine.halves) {}

std::optional<Program::Instruction> Program::translate(const plan::Group& group, int number,
                                                       const Machine& machine) {
  const FormulaSteps& steps = group.formula.steps;
  const Step& step = steps[number];
  if (step.kind == Step::Kind::Apply) {
    const DType from = steps[step.arguments[0]].dtype;
    if (from == DType::Int32 || step.dtype == DType::Int32) {
      const simd::Map map = map_on_integers(step, from, machine.map);
      return map != nullptr ? std::optional(Instruction{map, step.arguments}) : std::nullopt;
    }
    if (step.fn == Fn::Cast && is_byte(step.dtype) && from == DType::Float32) {
      const simd::MapKernels& map = machine.map;
      return Instruction{step.dtype == DType::Int8 ? map.to_signed : map.to_unsigned,
                         step.arguments};
    }
    if (!works_on_floats(step, steps)) return std::nullopt;
    if (const auto compound = find_compound(steps, number, machine.map))
      return Instruction{compound->map, compound->arguments};
    const simd::Map map = machine.map.find(step.fn);
    return map != nullptr ? std::optional(Instruction{map, step.arguments}) : std::nullopt;
  }
  if (step.kind == Step::Kind::Load) {
    const DType stored = group.inputs[step.input].dtype;
    const DType loaded = stored == DType::BFloat16 ? DType::Float32 : stored;
    if (loaded != step.dtype || widener(stored) == nullptr) return std::nullopt;
    return Instruction{.operand = step.input, .dtype = stored};
  }
  if (step.kind == Step::Kind::Immediate && step.dtype == DType::Int32)
    return Instruction{.value = std::bit_cast<float>(*step.value.data<int32_t>())};
  if (!is_native(step.dtype)) return std::nullopt;
  if (step.kind == Step::Kind::Anchor) {
    return Instruction{.operand = static_cast<int>(group.inputs.size())};
  }
  return Instruction{.value = step.dtype == DType::Bool
                                  ? static_cast<float>(*step.value.data<bool>())
                                  : *step.value.data<float>()};
}

std::optional<Program::Instructions> Program::compile(const plan::Group& group,
                                                      const Machine& machine,
                                                      std::optional<int> stored) {
  const int count = static_cast<int>(group.formula.steps.size());
  // Walking backwards, a value takes a slot at its last use and gives it up where it is made.
  std::vector<int> slots(count, -1);
  std::array<bool, kSlots> taken = {true};
  slots.back() = 0;
  Instructions instructions;
  for (int number = count - 1; number >= 0; --number) {
    if (slots[number] < 0) continue;
    auto instruction = number == stored
                           ? Instruction{.operand = static_cast<int>(group.inputs.size())}
                           : translate(group, number, machine);
    if (!instruction) return std::nullopt;
    instruction->slot = slots[number];
    taken[slots[number]] = false;
    for (int& argument : instruction->arguments) {
      if (slots[argument] < 0) {
        auto* const free = std::ranges::find(taken, false);
        if (free == taken.end()) return std::nullopt;
        *free = true;
        slots[argument] = static_cast<int>(free - taken.begin());
      }
      argument = slots[argument];
    }
    instructions.push_back(*std::move(instruction));
  }
  std::ranges::reverse(instructions);
  if (instructions.back().map == nullptr) instructions.push_back({machine.map.find(Fn::Cast), {0}});
  return instructions;
}

void Program::run(const plan::Arguments& arguments, const Block& block, const float* room) const {
  // Operands that must be gathered are often transposed, and want several rows at a time.
  const int64_t width = std::min(block.columns, block.rows > 1 ? kSlotFloats / 4 : kSlotFloats);
  const int64_t height = kSlotFloats / round_up(width, simd::kMaxLanes);
  for (int64_t row = 0; row < block.rows; row += height) {
    for (int64_t column = 0; column < block.columns; column += width) {
      run_small(arguments,
                {block.row + row, std::min(height, block.rows - row), block.column + column,
                 std::min(width, block.columns - column)},
                room != nullptr ? room + row * simd::kMaxPanel + column : nullptr);
    }
  }
}

void Program::run(const plan::Arguments& arguments, Machine& machine) const {
  grid_.for_blocks(machine, 0.1 * static_cast<double>(instructions_.size()),
                   [&](const Block& block) { run(arguments, block); });
}

void Program::run_small(const plan::Arguments& arguments, const Block& block,
                        const float* room) const {
  alignas(64) float memory[kSlots][kSlotFloats];
  std::array<simd::Strip, kSlots> slots;
  const int64_t pitch = round_up(block.columns, simd::kMaxLanes);
  const int output = static_cast<int>(arguments.inputs.size());
  const auto locate = [&](int operand, int64_t size) -> Strided<void> {
    void* base = operand == output ? arguments.outputs[0] : arguments.inputs[operand];
    return {static_cast<char*>(base) + grid_.offset(block, operand) * size,
            grid_.rows.step(operand), grid_.columns.step(operand)};
  };
  const auto size = [](DType dtype) { return dtype == DType::Float32 ? 4 : size_of(dtype); };
  const Strided<void> out = locate(output, size(output_type_));

  for (const Instruction& instruction : instructions_) {
    float* const own = memory[instruction.slot];
    simd::Strip result = {own, pitch, false};
    if (instruction.map != nullptr) {
      std::array<simd::Strip, 3> in;
      for (int i = 0; const int slot : instruction.arguments) in[i++] = slots[slot];
      if (&instruction == &instructions_.back() && is_word(output_type_) && out.column_step == 1) {
        return instruction.map(in.data(), static_cast<float*>(out.data), out.row_step, block.rows,
                               block.columns);
      }
      instruction.map(in.data(), own, pitch, block.rows, block.columns);
    } else if (instruction.operand < 0) {
      result = {&instruction.value, 0, true};
    } else if (instruction.operand == output && room != nullptr) {
      result = {room, simd::kMaxPanel};
    } else {
      const auto [data, row_step, step] = locate(instruction.operand, size(instruction.dtype));
      if (is_word(instruction.dtype) && (step == 0 || step == 1)) {
        result = {static_cast<const float*>(data), row_step, step == 0};
      } else {
        widener(instruction.dtype)({data, row_step, step}, {own, pitch, 1}, block);
      }
    }
    slots[instruction.slot] = result;
  }
  if (output_type_ == DType::Bool) return store_truths(slots[0], out, block);
  if (is_byte(output_type_)) return store_bytes(map_, slots[0], out, block);
  if (output_type_ == DType::BFloat16) {
    return halves_->narrow({slots[0].data, pitch, block.rows, block.columns,
                            static_cast<float*>(out.data), out.row_step / 2, block.columns / 2});
  }
  copy_matrix(sizeof(float), {slots[0].data, pitch, 1}, out, block.rows, block.columns);
}

}  // namespace conrod::cpu
