// Writing ONNX nodes as arithmetic. Every node is valid from opset 13 on.
#pragma once

#include <string>
#include <vector>

#include "onnx/model.h"

namespace conrod::tools {

/// A value among `nodes`, to which every operation on it adds a node.
struct Term {
  std::vector<onnx::Node>* nodes;
  std::string name;
  DType dtype;
};

/// The result has the first input's type.
Term operation(const std::string& type, const std::vector<Term>& inputs,
               onnx::Attributes attributes = {});

Term constant(const Term& beside, const Tensor& value);
Term integers(const Term& beside, const Shape& values);
/// A scalar of `other`'s type.
Term like(const Term& other, double number);

Term cast(const Term& x, DType dtype);
Term unsqueeze(const Term& x, int64_t axis);
Term gather(const Term& x, int64_t axis, const Term& indices);
Term sum(const Term& x, int64_t axis);
Term where(const Term& condition, const Term& then, const Term& otherwise);
/// The Int64 numbers from 0 up to `count`.
Term range(const Term& count);
/// `from` and `to` name each axis by a letter.
Term transpose(const Term& x, std::string_view from, std::string_view to);

inline Term min(const Term& a, const Term& b) { return operation("Min", {a, b}); }
inline Term max(const Term& a, const Term& b) { return operation("Max", {a, b}); }
inline Term clamp(const Term& x, const Term& high) { return min(max(x, like(x, 0)), high); }
inline Term floor(const Term& x) { return operation("Floor", {x}); }
inline Term operator+(const Term& a, const Term& b) { return operation("Add", {a, b}); }
inline Term operator-(const Term& a, const Term& b) { return operation("Sub", {a, b}); }
inline Term operator*(const Term& a, const Term& b) { return operation("Mul", {a, b}); }
inline Term operator/(const Term& a, const Term& b) { return operation("Div", {a, b}); }
inline Term operator+(const Term& a, double b) { return a + like(a, b); }
inline Term operator-(const Term& a, double b) { return a - like(a, b); }
inline Term operator*(const Term& a, double b) { return a * like(a, b); }
inline Term operator/(const Term& a, double b) { return a / like(a, b); }
Term operator<(const Term& a, double b);
Term equal(const Term& a, const Term& b);

}  // namespace conrod::tools
