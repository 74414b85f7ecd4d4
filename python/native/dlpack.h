// Tensors to and from other libraries, without a copy.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "base/tensor.h"

namespace conrod::python {

/// Consumes what `__dlpack__` gave. Strided elements are copied if they lie on the host and are
/// only to be read; otherwise the result is empty.
std::optional<Tensor> from_capsule(nanobind::handle capsule, bool for_writing);

/// The same through DLPack's C exchange table, which saves a few calls in Python. Empty if the
/// producer has none, or if its work is not on `stream` and so needs `__dlpack__` to order it.
std::optional<Tensor> from_exchange(nanobind::handle producer, uintptr_t stream, bool for_writing);

nanobind::object to_capsule(const Tensor& tensor, bool versioned);

/// As `__dlpack_device__` gives it.
nanobind::tuple dlpack_device(const Tensor& tensor);

}  // namespace conrod::python
