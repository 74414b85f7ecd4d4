#include "tools/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "base/arithmetic.h"
#include "base/text.h"
#include "reference/evaluate.h"

namespace conrod::tools {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// A type as numpy spells it, such as "<f4". For 'U' the size counts characters of four bytes.
struct Descriptor {
  bool big_endian = false;
  char kind = 0;
  int64_t size = 0;

  int64_t item_bytes() const { return kind == 'U' ? checked_mul(size, 4) : size; }
};

/// 'V' for the types that numpy itself lacks.
char kind_of(DType dtype) {
  switch (dtype) {
    case DType::Bool: return 'b';
    case DType::String: return 'U';
    case DType::Float16:
    case DType::Float32:
    case DType::Float64: return 'f';
    case DType::Complex64:
    case DType::Complex128: return 'c';
    default:
      if (!is_integer(dtype) || bits_of(dtype) < 8) return 'V';
      return is_unsigned(dtype) ? 'u' : 'i';
  }
}

DType numeric_dtype(const Descriptor& descriptor, std::optional<DType> wanted) {
  // ml_dtypes gives float8_e5m2 the kind 'f'.
  if (descriptor.kind == 'f' && descriptor.size == 1) return DType::Float8E5M2;
  if (descriptor.kind == 'V') {
    CONROD_CHECK(wanted && kind_of(*wanted) == 'V' && size_of(*wanted) == descriptor.size,
                 "it holds nameless {}-byte elements, as numpy saves the types of ml_dtypes\n"
                 "  convert it to the input's type",
                 descriptor.size);
    return *wanted;
  }
  for (int64_t number = 1; const auto dtype = dtype_numbered(number); ++number) {
    if (kind_of(*dtype) == descriptor.kind && size_of(*dtype) == descriptor.size) return *dtype;
  }
  fail("ONNX has no type like its {}\n  convert it to the input's type",
       in_quotes(fmt::format("{}{}", descriptor.kind, descriptor.size)));
}

/// The header is a Python dict. This gives what follows one of its keys.
std::string_view value_of(std::string_view header, std::string_view key) {
  size_t start = header.find(key);
  start = header.find_first_not_of(" :", header.find(':', start));
  CONROD_CHECK(start != std::string_view::npos, "its header has no '{}'", key);
  return header.substr(start);
}

Descriptor parse_descriptor(std::string_view text) {
  CONROD_CHECK(!text.starts_with('['), "it holds records\n  save one of their fields");
  CONROD_CHECK(text.size() > 3, "its header is damaged");
  Descriptor descriptor = {.big_endian = text[1] == '>', .kind = text[2]};
  CONROD_CHECK(descriptor.kind != 'O',
               "it holds pickled Python objects\n  save numbers, or strings with astype(str)");
  std::from_chars(text.begin() + 3, text.end(), descriptor.size);
  CONROD_CHECK(descriptor.size > 0, "its header is damaged");
  return descriptor;
}

Shape parse_shape(std::string_view text) {
  CONROD_CHECK(text.starts_with('('), "its header is damaged");
  text = text.substr(0, text.find(')'));
  Shape shape;
  // Python 2 wrote an L after each size.
  for (size_t at = 0; (at = text.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    const auto [stop, error] = std::from_chars(text.begin() + at, text.end(), shape.emplace_back());
    CONROD_CHECK(error == std::errc(), "its header is damaged");
    at = stop - text.begin();
  }
  return shape;
}

uint32_t read_number(std::string_view bytes, bool big_endian) {
  uint32_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    number = number << 8U | static_cast<uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return number;
}

std::string utf8_of(std::string_view utf32, bool big_endian) {
  std::string text;
  for (size_t at = 0; at < utf32.size(); at += 4) {
    const uint32_t code = read_number(utf32.substr(at, 4), big_endian);
    const unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    constexpr std::array<unsigned, 4> kLead = {0, 0xc0, 0xe0, 0xf0};
    text += static_cast<char>(kLead[more] | code >> (6 * more));
    for (unsigned i = more; i-- > 0;) text += static_cast<char>(0x80U | (code >> (6 * i) & 0x3fU));
  }
  return text;
}

std::u32string utf32_of(std::string_view utf8) {
  std::u32string text;
  for (const unsigned char byte : utf8) {
    if (const int ones = std::countl_one(byte); ones == 1 && !text.empty()) {
      text.back() = text.back() << 6U | (byte & 0x3fU);
    } else {
      text += static_cast<char32_t>(byte & (0x7fU >> ones));
    }
  }
  return text;
}

Tensor read_strings(const Descriptor& descriptor, const Shape& shape, std::string_view data) {
  const Tensor tensor(DType::String, shape);
  for (std::string& text : tensor.values<std::string>()) {
    const std::string_view item = data.substr(0, descriptor.item_bytes());
    data.remove_prefix(item.size());
    text = descriptor.kind == 'U' ? utf8_of(item, descriptor.big_endian) : item;
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return tensor;
}

Tensor read_numbers(const Descriptor& descriptor, DType dtype, const Shape& shape,
                    std::string_view data) {
  const Tensor tensor(dtype, shape);
  char* bytes = tensor.data<char>();
  data.copy(bytes, data.size());
  if (descriptor.big_endian) {
    const int64_t width = descriptor.kind == 'c' ? descriptor.size / 2 : descriptor.size;
    for (size_t at = 0; at < data.size(); at += width) std::reverse(bytes + at, bytes + at + width);
  }
  return tensor;
}

Tensor from_fortran_order(const Tensor& stored) {
  const Shape& shape = stored.shape();
  Shape strides = dense_strides(Shape(shape.rbegin(), shape.rend()));
  std::ranges::reverse(strides);
  const Tensor tensor(stored.dtype(), shape);
  reference::copy_strided(stored.dtype(), shape, stored.data(), strides, tensor.data(),
                          dense_strides(shape));
  return tensor;
}

Bytes with_header(char kind, int64_t size, const Shape& shape, std::string_view data) {
  std::string header =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}{}), }}", kind, size,
                  join(shape, ", "), shape.size() == 1 ? "," : "");
  constexpr int64_t kPreamble = 10;
  header.resize(round_up(kPreamble + std::ssize(header) + 1, kAlignment) - kPreamble - 1, ' ');
  header += '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8U)};
  file += header;
  file += data;
  return Bytes(std::move(file));
}

Bytes strings_to_npy(const Tensor& tensor) {
  std::vector<std::u32string> items;
  size_t longest = 1;
  for (const std::string& text : tensor.values<std::string>()) {
    longest = std::max(longest, items.emplace_back(utf32_of(text)).size());
  }
  std::string data;
  for (std::u32string& item : items) {
    item.resize(longest);
    data.append(reinterpret_cast<const char*>(item.data()), 4 * longest);
  }
  return with_header('U', static_cast<int64_t>(longest), tensor.shape(), data);
}

}  // namespace

bool is_npy(std::string_view content) { return content.starts_with(kMagic); }

Tensor parse_npy(const Bytes& content, std::optional<DType> wanted) {
  std::string_view rest = content.view();
  CONROD_CHECK(is_npy(rest) && rest.size() >= 12, "it is not a .npy file, or not a whole one");
  const size_t width = rest[kMagic.size()] == 1 ? 2 : 4;
  const size_t length = read_number(rest.substr(8, width), /*big_endian=*/false);
  CONROD_CHECK(8 + width + length <= rest.size(), "it was cut short within its header");
  const std::string_view header = rest.substr(8 + width, length);
  rest.remove_prefix(8 + width + length);

  const Descriptor descriptor = parse_descriptor(value_of(header, "descr"));
  const Shape shape = parse_shape(value_of(header, "shape"));
  const int64_t needed = checked_mul(element_count(shape), descriptor.item_bytes());
  CONROD_CHECK(needed <= std::ssize(rest), "it was cut short: [{}] takes {} bytes, and it has {}",
               join(shape, ","), needed, rest.size());
  CONROD_CHECK(needed == std::ssize(rest),
               "{} more bytes follow its array\n  save one array to a file, or use an .npz",
               std::ssize(rest) - needed);

  const Tensor stored =
      descriptor.kind == 'U' || descriptor.kind == 'S'
          ? read_strings(descriptor, shape, rest)
          : read_numbers(descriptor, numeric_dtype(descriptor, wanted), shape, rest);
  const bool fortran = value_of(header, "fortran_order").starts_with("True");
  return fortran ? from_fortran_order(stored) : stored;
}

Bytes to_npy(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::String) return strings_to_npy(tensor);
  return with_header(kind_of(dtype), size_of(dtype), tensor.shape(), tensor.bytes());
}

}  // namespace conrod::tools
