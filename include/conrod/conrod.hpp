// Conrod for C++17 and later: the C API of conrod.h, with ownership and exceptions.
#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "conrod.h"

namespace conrod {
inline namespace v1 {

/// Any failure. It says what is wrong, where, and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Shape = std::vector<int64_t>;

namespace detail {

inline void check(conrod_status status) {
  if (status != CONROD_OK) throw Error(conrod_last_error());
}

template <class T>
constexpr int32_t dtype_of() {
  static_assert(std::is_integral_v<T> || std::is_same_v<T, float> || std::is_same_v<T, double>,
                "for this type, give the tensor's dtype and use its `data`");
  if (std::is_same_v<T, bool>) return CONROD_BOOL;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? CONROD_FLOAT32 : CONROD_FLOAT64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? CONROD_INT8 : CONROD_UINT8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? CONROD_INT16 : CONROD_UINT16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? CONROD_INT32 : CONROD_UINT32;
  return std::is_signed_v<T> ? CONROD_INT64 : CONROD_UINT64;
}

}  // namespace detail

/// A dense row-major array, which does not own its elements.
struct Tensor {
  int32_t dtype = CONROD_FLOAT32;
  Shape shape;
  void* data = nullptr;
  int32_t memory = CONROD_HOST;

  template <class T>
  static Tensor of(const T* elements, Shape sizes, int32_t place = CONROD_HOST) {
    return {detail::dtype_of<T>(), std::move(sizes), const_cast<T*>(elements), place};
  }

  int64_t count() const {
    int64_t product = 1;
    for (const int64_t size : shape) product *= size;
    return product;
  }

  /// Fails if the elements are of another type.
  template <class T>
  T* as() const {
    if (dtype == detail::dtype_of<std::remove_const_t<T>>()) return static_cast<T*>(data);
    throw Error("the tensor's elements are of another type: ONNX's number " +
                std::to_string(dtype));
  }
};

struct Options {
  std::string device = "auto";
  /// 0 for the cores that the process may use.
  int threads = 0;
  std::string precision;
  /// Each entry has shapes by input name. All entries name the same inputs.
  std::vector<std::map<std::string, Shape>> shapes;
  void (*log)(void* user, const char* message) = nullptr;
  void* user = nullptr;
  bool retune = true;
  bool cached_kernels = true;
};

/// Copies share one engine, which any number of threads may use at once.
class Engine {
 public:
  static Engine build(const std::string& path, const Options& options = {}) {
    return {options, [&](auto... rest) { return conrod_engine_build(path.c_str(), rest...); }};
  }
  static Engine build_from_memory(std::string_view model, const Options& options = {}) {
    return {options, [&](auto... rest) {
              return conrod_engine_build_from_memory(model.data(), model.size(), rest...);
            }};
  }
  static Engine load(const std::string& path, const Options& options = {}) {
    return {options, [&](auto... rest) { return conrod_engine_load(path.c_str(), rest...); }};
  }

  void save(const std::string& path) const {
    detail::check(conrod_engine_save(get(), path.c_str()));
  }
  void wait() const { detail::check(conrod_engine_wait(get())); }
  const conrod_description& describe() const { return *conrod_engine_describe(get()); }
  conrod_engine* get() const { return handle_.get(); }

 private:
  template <class Make>
  Engine(const Options& options, Make make) {
    std::vector<conrod_shape> shapes;
    for (const auto& set : options.shapes) {
      for (const auto& [name, sizes] : set)
        shapes.push_back({name.c_str(), sizes.size(), sizes.data()});
    }
    conrod_options plain{};
    plain.size = sizeof plain;
    plain.device = options.device.c_str();
    plain.threads = options.threads;
    plain.precision = options.precision.empty() ? nullptr : options.precision.c_str();
    plain.shapes = shapes.data();
    plain.shape_count = shapes.size();
    plain.log = options.log;
    plain.user = options.user;
    plain.no_retune = options.retune ? 0 : 1;
    plain.no_cached_kernels = options.cached_kernels ? 0 : 1;
    conrod_engine* made = nullptr;
    detail::check(make(&plain, &made));
    handle_.reset(made, conrod_engine_free);
  }

  std::shared_ptr<conrod_engine> handle_;
};

/// The buffers of a run, for one thread at a time. conrod.h describes each call.
class Context {
 public:
  explicit Context(const Engine& engine) {
    conrod_context* made = nullptr;
    detail::check(conrod_context_create(engine.get(), &made));
    handle_.reset(made);
  }

  void set_input(const std::string& name, const Tensor& tensor) {
    set(conrod_context_set_input, name, tensor);
  }
  void set_output(const std::string& name, const Tensor& tensor) {
    set(conrod_context_set_output, name, tensor);
  }
  Tensor predict_output(const std::string& name) {
    return ask(conrod_context_predict_output, name);
  }
  void set_timeout(double seconds) { detail::check(conrod_context_set_timeout(get(), seconds)); }
  void set_cancel(int (*cancelled)(void* user), void* user) {
    detail::check(conrod_context_set_cancel(get(), cancelled, user));
  }
  void run() { detail::check(conrod_context_run(get())); }
  void enqueue(void* stream) { detail::check(conrod_context_enqueue(get(), stream)); }
  Tensor output(const std::string& name) const { return ask(conrod_context_get_output, name); }
  conrod_context* get() const { return handle_.get(); }

 private:
  struct Free {
    void operator()(conrod_context* context) const { conrod_context_free(context); }
  };

  template <class Function>
  void set(Function function, const std::string& name, const Tensor& tensor) {
    const conrod_tensor plain = {sizeof plain,        tensor.dtype,        tensor.memory,
                                 tensor.shape.size(), tensor.shape.data(), tensor.data};
    detail::check(function(get(), name.c_str(), &plain));
  }

  template <class Function>
  Tensor ask(Function function, const std::string& name) const {
    conrod_tensor plain{};
    plain.size = sizeof plain;
    detail::check(function(get(), name.c_str(), &plain));
    return {plain.dtype, Shape(plain.shape, plain.shape + plain.rank), plain.data, plain.memory};
  }

  std::unique_ptr<conrod_context, Free> handle_;
};

inline void load_plugin(const std::string& path) {
  detail::check(conrod_load_plugin(path.c_str()));
}
inline std::string_view version() { return conrod_version(); }

}  // namespace v1
}  // namespace conrod
