// Protobuf's wire format, written without copying weights.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/function_ref.h"

namespace conrod::onnx {

/// Bytes to be written: short runs that it holds, between long ones that lie elsewhere.
class Rope {
 public:
  void append(std::string_view bytes);
  void append(const Bytes& bytes);
  void append(const Rope& other);

  // Each adds one field of a message.

  void integer(uint32_t field, int64_t value);
  void real(uint32_t field, float value);
  void text(uint32_t field, std::string_view value);
  void text_if_any(uint32_t field, std::string_view value);
  void bytes(uint32_t field, const Bytes& value);
  void message(uint32_t field, const Rope& value);

  int64_t size() const { return size_; }
  /// Gives its bytes in order, piece by piece.
  void pour(FunctionRef<void(std::string_view)> sink) const;
  /// Its bytes in one piece of aligned memory.
  Bytes joined() const;

 private:
  void varint(uint64_t value);
  void start_delimited(uint32_t field, int64_t size);

  struct Stretch {
    std::string held;
    Bytes borrowed;
  };
  std::vector<Stretch> stretches_;
  std::string tail_;
  int64_t size_ = 0;
};

}  // namespace conrod::onnx
