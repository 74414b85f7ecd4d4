#pragma once

#include <set>

#include "base/function_ref.h"
#include "onnx/model.h"
#include "onnx/wire.h"

namespace conrod::onnx {

/// Where the elements of tensors lie.
struct Storage {
  /// The file that holds the messages.
  const Bytes& file;
  /// Gives the file of external weights at a location.
  FunctionRef<Bytes(const std::string& location)> external;

  // What has been read from it so far, to hold against the limits.
  mutable int64_t nodes = 0;
  mutable int64_t parts = 0;
  mutable int64_t axes = 0;
  /// The bytes of sparse tensors made dense, less what their own size allows.
  mutable int64_t densified = 0;
  /// The bytes taken from external files, less what the size of those allows.
  mutable int64_t taken = 0;
  mutable std::set<std::string> locations;
  mutable std::set<const char*> external_files;
};

/// A TensorProto. Elements that lie aligned in their file are not copied.
Initializer read_tensor(Message message, const Storage& storage);

/// A SparseTensorProto, made dense.
Initializer read_sparse_tensor(Message message, const Storage& storage);

}  // namespace conrod::onnx
