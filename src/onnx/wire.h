// Protobuf's wire format, read in place. Malformed bytes throw a `protozero::exception`.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace conrod::onnx {

/// Walks the fields of one message. Every field must be read or skipped.
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  bool next() {
    field_start_ = reader_.data().data();
    return reader_.next();
  }
  uint32_t field() const { return reader_.tag(); }
  void skip() { reader_.skip(); }
  /// Skips the field, and adds its encoding to `extras`.
  void keep(std::string& extras) {
    reader_.skip();
    extras.append(field_start_, reader_.data().data());
  }

  int64_t integer() { return expect(Wire::varint).get_int64(); }
  float real() { return expect(Wire::fixed32).get_float(); }
  std::string_view bytes() {
    const protozero::data_view view = expect(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }
  std::string text() { return std::string(bytes()); }
  Message message() { return Message(bytes()); }

  // A repeated number may come packed or one to a field.

  void append(std::vector<int64_t>& values) {
    if (!is_packed()) return values.push_back(integer());
    for (const int64_t value : reader_.get_packed_int64()) values.push_back(value);
  }
  void append(std::vector<float>& values) {
    if (!is_packed()) return values.push_back(real());
    for (const float value : reader_.get_packed_float()) values.push_back(value);
  }
  void append(std::vector<double>& values) {
    if (!is_packed()) return values.push_back(expect(Wire::fixed64).get_double());
    for (const double value : reader_.get_packed_double()) values.push_back(value);
  }

 private:
  using Wire = protozero::pbf_wire_type;

  bool is_packed() const { return reader_.wire_type() == Wire::length_delimited; }

  protozero::pbf_reader& expect(Wire wire) {
    if (reader_.wire_type() != wire) throw protozero::unknown_pbf_wire_type_exception();
    return reader_;
  }

  protozero::pbf_reader reader_;
  const char* field_start_ = nullptr;
};

/// A StringStringEntryProto.
inline std::pair<std::string, std::string> read_entry(Message message) {
  std::pair<std::string, std::string> entry;
  while (message.next()) {
    switch (message.field()) {
      case 1: entry.first = message.text(); break;
      case 2: entry.second = message.text(); break;
      default: message.skip();
    }
  }
  return entry;
}

}  // namespace conrod::onnx
