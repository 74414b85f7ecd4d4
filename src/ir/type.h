#pragma once

#include <string>

#include "ir/dim.h"

namespace conrod::ir {

struct Type {
  enum class Form : uint8_t {
    Tensor,
    /// Any `Datum`: a sequence, an optional, or a tensor whose rank only a run shows. Nothing but
    /// Host, Deferred, If and Loop takes one, and `dtype` and `shape` say nothing about it.
    Opaque,
  };

  DType dtype = DType::Float32;
  Dims shape;
  Form form = Form::Tensor;

  static Type opaque() { return {.form = Form::Opaque}; }
  static Type of(const Tensor& tensor) { return {tensor.dtype(), to_dims(tensor.shape())}; }

  bool is_tensor() const { return form == Form::Tensor; }
  int rank() const { return static_cast<int>(shape.size()); }
  bool operator==(const Type&) const = default;
};

/// For example "float32[batch,64,7,7]".
inline std::string to_string(const Type& type) {
  return type.is_tensor() ? to_string(type.dtype) + to_string(type.shape) : "any";
}

}  // namespace conrod::ir
