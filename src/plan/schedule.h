// A part as kernels that read and write buffers.
#pragma once

#include <memory>
#include <vector>

#include "plan/partition.h"
#include "plan/pins.h"

namespace conrod::plan {

struct Buffer {
  enum class Kind : uint8_t { Input, Output, Constant, Arena };
  Kind kind;
  DType dtype;
  ir::Dim count;
  /// Which of the part's inputs or outputs it is.
  int port = 0;
  /// A constant's elements: on the host, until the schedule is compiled.
  Tensor value;
};

/// Where an operand's first element lies.
struct Location {
  int buffer = 0;
  /// In elements.
  ir::Dim offset;
};

struct Step {
  Group group;
  std::vector<Location> inputs;
  std::vector<Location> outputs;
  std::string tactic;
  std::shared_ptr<const Kernel> kernel;
  /// Its tactics are those of `Pins::wide`.
  bool wide = false;
  /// The type to which a convolution or a product rounds its float32 factors.
  DType factors = DType::Float32;
  /// If set, it runs in place of this step and the one before it, for the sizes that it takes.
  std::shared_ptr<Step> joint;
};

/// No element of a buffer is written by more than one step.
struct Schedule {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  /// The types of the part's outputs, which are dense and row-major like its inputs.
  std::vector<ir::Type> outputs;
  /// A likely value for every symbol that the part uses.
  ir::Binding typical;
};

/// The alignment, in bytes, of a part's inputs and outputs.
constexpr int64_t kPortAlignment = 16;

/// Fuses the nodes of `part`, and gives every stored value its type and layout. `hints` has
/// likely values for some symbols.
Schedule make_schedule(const Part& part, const Backend& backend, const Pins& pins,
                       const ir::Binding& hints);

}  // namespace conrod::plan
