#include "onnx/rope.h"

#include <protozero/buffer_string.hpp>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>
#include <utility>

#include "base/file.h"
#include "base/report.h"

namespace conrod::onnx {
namespace {

using Wire = protozero::pbf_wire_type;

constexpr int64_t kWorthBorrowing = 4096;

uint64_t key(uint32_t field, Wire wire) { return field << 3U | static_cast<uint32_t>(wire); }

}  // namespace

void Rope::append(std::string_view bytes) {
  tail_ += bytes;
  size_ += std::ssize(bytes);
}

void Rope::append(const Bytes& bytes) {
  if (bytes.size() < kWorthBorrowing) return append(bytes.view());
  stretches_.push_back({std::exchange(tail_, {}), bytes});
  size_ += bytes.size();
}

void Rope::append(const Rope& other) {
  for (const Stretch& stretch : other.stretches_) {
    append(std::string_view(stretch.held));
    append(stretch.borrowed);
  }
  append(std::string_view(other.tail_));
}

void Rope::varint(uint64_t value) {
  protozero::add_varint_to_buffer(&tail_, value);
  size_ += protozero::length_of_varint(value);
}

void Rope::start_delimited(uint32_t field, int64_t size) {
  varint(key(field, Wire::length_delimited));
  varint(size);
}

void Rope::integer(uint32_t field, int64_t value) {
  varint(key(field, Wire::varint));
  varint(value);
}

void Rope::real(uint32_t field, float value) {
  varint(key(field, Wire::fixed32));
  append(std::string_view(reinterpret_cast<const char*>(&value), sizeof value));
}

void Rope::text(uint32_t field, std::string_view value) {
  start_delimited(field, std::ssize(value));
  append(value);
}

void Rope::text_if_any(uint32_t field, std::string_view value) {
  if (!value.empty()) text(field, value);
}

void Rope::bytes(uint32_t field, const Bytes& value) {
  start_delimited(field, value.size());
  append(value);
}

void Rope::message(uint32_t field, const Rope& value) {
  start_delimited(field, value.size());
  append(value);
}

void Rope::pour(FunctionRef<void(std::string_view)> sink) const {
  for (const Stretch& stretch : stretches_) {
    check_interrupt();
    sink(stretch.held);
    sink(stretch.borrowed.view());
    release_pages(stretch.borrowed);
  }
  sink(tail_);
}

Bytes Rope::joined() const {
  const std::shared_ptr<void> memory = allocate(size_);
  auto* const start = static_cast<char*>(memory.get());
  char* end = start;
  pour([&](std::string_view piece) { end += piece.copy(end, piece.size()); });
  return {{start, end}, memory};
}

}  // namespace conrod::onnx
