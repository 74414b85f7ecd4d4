#include "base/tensor.h"

#include <cstring>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/memory.h"
#include "base/text.h"

namespace conrod {

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    CONROD_CHECK(size >= 0, "the shape [{}] has a negative size", join(shape, ","));
    count = checked_mul(count, size);
  }
  return count;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = checked_mul(strides[axis - 1], shape[axis - 1]);
  }
  return strides;
}

std::string to_string(const Device& device) {
  return device.is_cpu() ? "cpu" : fmt::format("cuda:{}", device.index);
}

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), count_(element_count(shape_)) {
  const int64_t bytes = checked_mul(count_, size_of(dtype));
  if (dtype == DType::String) {
    check_memory(count_, sizeof(std::string));
    auto strings = std::make_shared<std::vector<std::string>>(count_);
    data_ = strings->data();
    owner_ = std::move(strings);
  } else {
    auto memory = allocate(bytes);
    data_ = memory.get();
    owner_ = std::move(memory);
  }
}

Tensor::Tensor(DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner,
               Device device)
    : dtype_(dtype),
      device_(device),
      shape_(std::move(shape)),
      count_(element_count(shape_)),
      data_(const_cast<void*>(data)),
      owner_(std::move(owner)) {}

Tensor Tensor::zeros(DType dtype, Shape shape) {
  Tensor tensor(dtype, std::move(shape));
  if (dtype != DType::String) std::memset(tensor.data_, 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::reshaped(Shape shape) const {
  expect_count(element_count(shape));
  return {dtype_, std::move(shape), data_, owner_, device_};
}

Tensor Tensor::clone() const {
  Tensor copy(dtype_, shape_);
  if (dtype_ == DType::String) {
    std::copy_n(data<std::string>(), count_, copy.data<std::string>());
  } else if (count_ > 0) {
    std::memcpy(copy.data_, data_, byte_size());
  }
  return copy;
}

void Tensor::expect_count(int64_t count) const {
  CONROD_CHECK(count == count_, "{} holds {} elements, not {}", *this, count_, count);
}

std::string to_string(const Tensor& tensor) {
  return fmt::format("{}[{}]", tensor.dtype(), join(tensor.shape(), ","));
}

}  // namespace conrod
