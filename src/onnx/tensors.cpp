#include "onnx/tensors.h"

#include <charconv>
#include <cstring>

#include "base/arithmetic.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"

namespace conrod::onnx {
namespace {

struct TensorFields {
  std::string name;
  Shape shape;
  int64_t type = 0;
  std::optional<std::string_view> raw;
  std::vector<int64_t> integers;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<std::string> strings;
  bool is_external = false;
  std::map<std::string, std::string> external;
  Extras extras;
};

TensorFields read_fields(Message message) {
  TensorFields fields;
  while (message.next()) {
    switch (message.field()) {
      case 1: message.append(fields.shape); break;
      case 2: fields.type = message.integer(); break;
      case 4: message.append(fields.floats); break;
      case 5:
      case 7:
      case 11: message.append(fields.integers); break;
      case 6: fields.strings.push_back(message.text()); break;
      case 8: fields.name = message.text(); break;
      case 9: fields.raw = message.bytes(); break;
      case 10: message.append(fields.doubles); break;
      case 12:
      case 16: message.keep(fields.extras); break;
      case 13: fields.external.insert(read_entry(message.message())); break;
      case 14: fields.is_external = message.integer() == 1; break;
      default: message.skip();
    }
  }
  return fields;
}

int64_t packed_size(DType dtype, const Shape& shape) {
  return checked_add(checked_mul(element_count(shape), bits_of(dtype)), 7) / 8;
}

void expect_size(int64_t held, int64_t needed, const char* unit) {
  CONROD_CHECK(held == needed, "it holds {} {} where its shape and type need {}", held, unit,
               needed);
}

/// Gives each element of a stream of bits, lowest first, a byte of its own.
void spread_bits(std::string_view packed, const Tensor& tensor) {
  const int bits = bits_of(tensor.dtype());
  const auto byte = [&](size_t at) { return at < packed.size() ? uint8_t(packed[at]) : 0U; };
  int64_t bit = 0;
  for (uint8_t& element : tensor.values<uint8_t>()) {
    const unsigned pair = byte(bit / 8) | byte(bit / 8 + 1) << 8U;
    element = (pair >> (bit % 8)) & ((1U << bits) - 1);
    bit += bits;
  }
}

Tensor copy_of(DType dtype, const Shape& shape, std::string_view bytes) {
  expect_size(std::ssize(bytes), packed_size(dtype, shape), "bytes");
  Tensor tensor(dtype, shape);
  if (bits_of(dtype) < 8) {
    spread_bits(bytes, tensor);
  } else if (dtype == DType::Bool) {
    std::ranges::transform(bytes, tensor.data<bool>(), [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(bytes, tensor.data<char>());
  }
  return tensor;
}

Tensor from_file(DType dtype, const Shape& shape, std::string_view bytes, const Bytes& file) {
  expect_size(std::ssize(bytes), packed_size(dtype, shape), "bytes");
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % size_of(dtype) == 0;
  // Kernels may read a little beyond a tensor's end.
  const bool has_slack = file.data() + file.size() - (bytes.data() + bytes.size()) >= kAlignment;
  if (!aligned || !has_slack || bits_of(dtype) < 8 || dtype == DType::Bool) {
    Tensor copy = copy_of(dtype, shape, bytes);
    release_pages({bytes, file.owner()});
    return copy;
  }
  return {dtype, shape, bytes.data(), file.owner()};
}

int64_t external_number(const TensorFields& fields, const std::string& key, int64_t otherwise) {
  const auto found = fields.external.find(key);
  if (found == fields.external.end()) return otherwise;
  const std::string& text = found->second;
  int64_t number = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  CONROD_CHECK(error == std::errc() && end == text.data() + text.size() && number >= 0,
               "its external {} is {}", key, in_quotes(text));
  return number;
}

/// Each use of the same bytes may be a copy, and each name of a file is one in a saved engine.
void count_external(const std::string& location, const Bytes& file, int64_t length,
                    const Storage& storage) {
  if (storage.external_files.insert(file.data()).second)
    storage.taken -= file.size() * limits::kExternalPerByte;
  if (storage.locations.insert(location).second) storage.taken += file.size();
  storage.taken += length;
  CONROD_CHECK(storage.taken <= limits::kExternal,
               "the weights name the bytes of {} more than {} times over\n"
               "  let the nodes that share weights read one tensor",
               in_quotes(location), limits::kExternalPerByte);
}

Tensor from_external(DType dtype, const TensorFields& fields, const Storage& storage) {
  const auto location = fields.external.find("location");
  CONROD_CHECK(location != fields.external.end(), "it is external, but names no file");
  const Bytes file = storage.external(location->second);
  const int64_t offset = external_number(fields, "offset", 0);
  const int64_t length = external_number(fields, "length", packed_size(dtype, fields.shape));
  CONROD_CHECK(offset <= file.size() && length <= file.size() - offset,
               "{} is truncated: it has {} bytes, and {} are needed from byte {} on\n"
               "  download or copy that file again",
               in_quotes(location->second), file.size(), length, offset);
  count_external(location->second, file, length, storage);
  return from_file(dtype, fields.shape, file.view().substr(offset, length), file);
}

template <class T>
std::string_view bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// Each integer holds the bits of one element, or a byte's worth of 2-bit or 4-bit ones.
Tensor from_integers(DType dtype, const Shape& shape, const std::vector<int64_t>& integers) {
  const int64_t width = size_of(dtype);
  CONROD_CHECK(width <= 8 || integers.empty(), "its elements are in the wrong field");
  std::string bytes;
  for (const int64_t& value : integers) bytes.append(reinterpret_cast<const char*>(&value), width);
  if (bits_of(dtype) != 6) return copy_of(dtype, shape, bytes);
  const Tensor codes = copy_of(DType::UInt8, shape, bytes);
  return {dtype, shape, codes.data(), codes.owner()};
}

Tensor decode(const TensorFields& fields, const Storage& storage) {
  const std::optional<DType> dtype = dtype_numbered(fields.type);
  CONROD_CHECK(dtype, "its element type, number {}, is unknown", fields.type);
  const Shape& shape = fields.shape;
  if (dtype == DType::String) {
    expect_size(std::ssize(fields.strings), element_count(shape), "strings");
    return Tensor::of(shape, fields.strings);
  }
  if (fields.is_external) return from_external(*dtype, fields, storage);
  if (fields.raw) return from_file(*dtype, shape, *fields.raw, storage.file);
  switch (*dtype) {
    case DType::Float32:
    case DType::Complex64: return copy_of(*dtype, shape, bytes_of(fields.floats));
    case DType::Float64:
    case DType::Complex128: return copy_of(*dtype, shape, bytes_of(fields.doubles));
    default: return from_integers(*dtype, shape, fields.integers);
  }
}

/// `indices` holds either a flat position or a row of coordinates for each value.
Tensor densify(const Tensor& values, const Tensor& indices, const Shape& shape) {
  Tensor dense = Tensor::zeros(values.dtype(), shape);
  if (values.count() == 0) return dense;
  const Shape extents = indices.rank() == 2 ? shape : Shape{dense.count()};
  CONROD_CHECK(indices.dtype() == DType::Int64 && values.dtype() != DType::String &&
                   indices.count() == values.count() * std::ssize(extents),
               "a sparse tensor has the values {} but the indices {}", values, indices);
  const int64_t width = size_of(values.dtype());
  const int64_t* index = indices.data<int64_t>();
  for (int64_t i = 0; i < values.count(); ++i) {
    int64_t at = 0;
    for (const int64_t extent : extents) {
      CONROD_CHECK(*index >= 0 && *index < extent, "the sparse index {} is out of range", *index);
      at = at * extent + *index++;
    }
    std::memcpy(dense.data<char>() + at * width, values.data<char>() + i * width, width);
  }
  return dense;
}

}  // namespace

Initializer read_tensor(Message message, const Storage& storage) {
  const TensorFields fields = read_fields(message);
  try {
    return {fields.name, decode(fields, storage), fields.extras};
  } catch (const Error& error) {
    fail("tensor {}: {}", in_quotes(fields.name), error.what());
  }
}

Initializer read_sparse_tensor(Message message, const Storage& storage) {
  Initializer values;
  Tensor indices;
  Shape shape;
  while (message.next()) {
    switch (message.field()) {
      case 1: values = read_tensor(message.message(), storage); break;
      case 2: indices = read_tensor(message.message(), storage).value; break;
      case 3: message.append(shape); break;
      default: message.skip();
    }
  }
  const int64_t held = values.value.byte_size() + indices.byte_size();
  const int64_t dense = checked_mul(element_count(shape), size_of(values.value.dtype()));
  storage.densified = checked_add(storage.densified, dense - held * limits::kDensifiedPerByte);
  CONROD_CHECK(storage.densified <= limits::kDensified,
               "the sparse tensor {} would take {} once dense, too much for the {} that it holds\n"
               "  let the graph compute it, as with ConstantOfShape and ScatterND",
               in_quotes(values.name), human_bytes(dense), human_bytes(held));
  return {values.name, densify(values.value, indices, shape), values.extras};
}

}  // namespace conrod::onnx
