// What a file of this folder needs to add a submodule to conrod._native.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/shared_ptr.h>

#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>

#include "gil.h"
#include "onnx/model.h"

namespace conrod::python {

namespace nb = nanobind;

/// A constant of this type adds a submodule, which the stub of that name in _native/ describes.
struct Part {
  using Define = void (*)(nb::module_&);
  Part(const char* part_name, Define define_part) noexcept
      : name(part_name), define(define_part), next(first) {
    first = this;
  }

  static inline const Part* first = nullptr;
  const char* name;
  Define define;
  const Part* next;
};

inline std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// Names and strings need not be UTF-8, so they cross as Python's file names do.
inline nb::object decode(std::string_view text, const char* errors = "surrogateescape") {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), errors));
}

/// The model that `_arguments.model` describes. It needs no GIL.
onnx::Model model_from(std::string_view source, bool is_path);

/// Calls a user's function from inside the engine.
template <class... Arguments>
nb::object call_back(nb::handle function, Arguments&&... arguments) {
  nb::object result;
  sleeping_at_exit([&] { result = function(std::forward<Arguments>(arguments)...); });
  return result;
}

template <class Work>
auto result_without_gil(Work work) {
  std::optional<decltype(work())> result;
  without_gil([&] { result.emplace(work()); });
  return std::move(*result);
}

/// For an object that waits for a GPU as it begins and ends, so that other threads run meanwhile.
template <class Make, class T = std::invoke_result_t<Make>>
std::shared_ptr<T> made_and_dropped_without_gil(Make make) {
  return {new T(result_without_gil(make)),
          [](const T* owned) { without_gil([&] { delete owned; }); }};
}

}  // namespace conrod::python
