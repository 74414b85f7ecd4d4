#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/dtype.h"

namespace conrod {

using Shape = std::vector<int64_t>;

/// Fails on a negative size and on overflow.
int64_t element_count(const Shape& shape);
/// Row-major strides, in elements.
Shape dense_strides(const Shape& shape);

struct Device {
  enum class Kind : uint8_t { Cpu, Cuda };
  Kind kind = Kind::Cpu;
  int index = 0;

  bool is_cpu() const { return kind == Kind::Cpu; }
  bool operator==(const Device&) const = default;
};
/// "cpu" or "cuda:0".
std::string to_string(const Device& device);

template <class T>
consteval DType dtype_of() {
  if (std::is_same_v<T, float>) return DType::Float32;
  if (std::is_same_v<T, double>) return DType::Float64;
  if (std::is_same_v<T, bool>) return DType::Bool;
  if (std::is_same_v<T, std::string>) return DType::String;
  constexpr bool kSigned = std::is_signed_v<T>;
  if (sizeof(T) == 1) return kSigned ? DType::Int8 : DType::UInt8;
  if (sizeof(T) == 2) return kSigned ? DType::Int16 : DType::UInt16;
  if (sizeof(T) == 4) return kSigned ? DType::Int32 : DType::UInt32;
  return kSigned ? DType::Int64 : DType::UInt64;
}

/// A dense row-major array. Copies share the elements, which are aligned for their type.
class Tensor {
 public:
  Tensor() = default;
  /// Uninitialised elements on the host; strings start empty.
  Tensor(DType dtype, Shape shape);
  /// Elements that lie elsewhere and stay alive as long as `owner` does.
  Tensor(DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner,
         Device device = {});

  static Tensor zeros(DType dtype, Shape shape);

  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    Tensor tensor(dtype_of<T>(), std::move(shape));
    tensor.expect_count(std::ssize(values));
    std::copy(values.begin(), values.end(), tensor.data<T>());
    return tensor;
  }
  template <class T>
  static Tensor scalar(T value) {
    return of<T>({}, {value});
  }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t count() const { return count_; }
  int64_t byte_size() const { return count_ * size_of(dtype_); }
  Device device() const { return device_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// Only a tensor's maker may write through these.
  template <class T = void>
  T* data() const {
    return static_cast<T*>(data_);
  }
  template <class T>
  std::span<T> values() const {
    return {data<T>(), static_cast<size_t>(count_)};
  }
  std::string_view bytes() const { return {data<char>(), static_cast<size_t>(byte_size())}; }

  /// The same elements under another shape.
  Tensor reshaped(Shape shape) const;
  /// A host tensor's elements in new memory.
  Tensor clone() const;

 private:
  void expect_count(int64_t count) const;

  DType dtype_ = DType::Float32;
  Device device_;
  Shape shape_ = {0};
  int64_t count_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};
/// Its type, such as "float32[1,3,224,224]".
std::string to_string(const Tensor& tensor);

using Sequence = std::vector<Tensor>;
/// What a model takes or gives: an empty optional, a tensor or a sequence.
using Datum = std::variant<std::monostate, Tensor, Sequence>;
using Data = std::vector<Datum>;

}  // namespace conrod
