// What every function of the C API does at its edge.
#pragma once

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/function_ref.h"
#include "conrod/conrod.h"

namespace conrod::c {

/// Turns any exception into a status, and the thread's last error.
conrod_status guarded(FunctionRef<void()> work) noexcept;

template <class T>
T* required(T* pointer, const char* what) {
  CONROD_CHECK(pointer != nullptr, "{} is NULL", what);
  return pointer;
}

/// The sizes that the structs had in the first release.
template <class Struct>
constexpr size_t kFirstSize = 0;
template <>
inline constexpr size_t kFirstSize<conrod_tensor> = offsetof(conrod_tensor, data) + sizeof(void*);
template <>
inline constexpr size_t kFirstSize<conrod_options> = offsetof(conrod_options, user) + sizeof(void*);

template <class Struct>
void check_size(const Struct* given, const char* what) {
  constexpr size_t kLargest = 4096;
  CONROD_CHECK(required(given, what)->size >= kFirstSize<Struct> && given->size <= kLargest,
               "the field `size` of {} is {}\n  set it to the struct's sizeof", what, given->size);
}

/// A struct from a program that was built against any release.
template <class Struct>
Struct read_struct(const Struct* given, const char* what) {
  check_size(given, what);
  const auto* bytes = reinterpret_cast<const char*>(given);
  const size_t known = std::min(given->size, sizeof(Struct));
  CONROD_CHECK(std::all_of(bytes + known, bytes + given->size, [](char byte) { return byte == 0; }),
               "{} sets a field that this release of Conrod does not have\n  update the library",
               what);
  Struct copy{};
  std::memcpy(&copy, given, known);
  return copy;
}

/// Fills as much of the caller's struct as it has, with zeros for what this release lacks.
template <class Struct>
void write_struct(Struct value, Struct* target, const char* what) {
  check_size(target, what);
  value.size = target->size;
  std::memset(target, 0, value.size);
  std::memcpy(target, &value, std::min(value.size, sizeof(Struct)));
}

}  // namespace conrod::c
