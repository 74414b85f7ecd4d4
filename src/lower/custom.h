// Operators that plugins define while the process runs.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/custom.h"

namespace conrod::onnx {
struct Node;
}

namespace conrod::lower {

struct Operator;

struct CustomAttribute {
  /// A number or a string has rank 0, and a list rank 1.
  Tensor value;
  /// The node holds it as a tensor.
  bool is_tensor = false;
};
using CustomAttributes = std::map<std::string, CustomAttribute, std::less<>>;

/// One run of one node.
struct Invocation {
  struct Output {
    DType dtype;
    /// -1 for a size that the kernel chooses.
    Shape shape;
  };
  Sequence inputs;
  std::vector<Output> outputs;
  /// Null on the CPU.
  ir::DeviceQueue* queue = nullptr;
};

/// Gives the outputs, in memory that it will not write again. Many threads may call it at once.
using CustomKernel = std::function<Sequence(const Invocation&)>;
/// Makes a node's kernel, or fails if the attributes will not do.
using KernelMaker = std::function<CustomKernel(const CustomAttributes&)>;

/// `name` is "Op", for any domain, or "domain::Op". Either maker may be empty. A node takes the
/// newest signature that its inputs fit; with the same signature, the given kernels are replaced.
void define_operator(const std::string& name, std::string_view signature, KernelMaker on_host,
                     KernelMaker on_device);

/// The two halves of `find_operator`. All custom operators share one row.
const Operator* find_built_in(const onnx::Node& node);
const Operator* find_custom(const onnx::Node& node);

}  // namespace conrod::lower
