#include <bit>
#include <utility>

#include "base/text.h"
#include "engine.h"
#include "engine/backends.h"
#include "engine/c_kernel.h"
#include "reference/spares.h"

using namespace conrod;
using c::required;

struct conrod_context {  // NOLINT(readability-identifier-naming)
 public:
  explicit conrod_context(const conrod_engine& owner)
      : engine_(owner.engine),
        log_(owner.log),
        inputs_(signature().inputs().size()),
        predictions_(signature().outputs().size()) {
    options_.into.resize(signature().outputs().size());
  }

  void set_input(const char* name, const conrod_tensor* tensor) {
    Datum& input = inputs_[signature().input_index(name)];
    // After a failure, a run must not quietly take the buffer from before.
    input = {};
    if (tensor != nullptr) input = borrow(tensor, name);
  }

  void set_output(const char* name, const conrod_tensor* tensor) {
    std::optional<Tensor>& output = options_.into[signature().output_index(name)];
    output.reset();
    if (tensor != nullptr) output = borrow(tensor, name);
  }

  void set_timeout(double seconds) {
    if (seconds != 0) engine::check_timeout(seconds);
    options_.timeout = seconds != 0 ? std::optional(seconds) : std::nullopt;
  }

  void set_cancel(int (*cancelled)(void*), void* user) {
    options_.cancelled = nullptr;
    if (cancelled != nullptr) options_.cancelled = [=] { return cancelled(user) != 0; };
  }

  conrod_tensor predict(const char* name) {
    const int index = signature().output_index(name);
    const ir::Type& type = signature().outputs()[index].type;
    CONROD_CHECK(type.is_tensor(),
                 "only a run can tell the rank of output {}\n  give it no buffer, and get it after "
                 "the run",
                 in_quotes(name));
    signature().check(inputs_);
    engine::Shapes shapes;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto* tensor = std::get_if<Tensor>(&inputs_[i]);
      const engine::Port& port = signature().inputs()[i];
      if (tensor != nullptr && port.type.is_tensor()) shapes[port.name] = tensor->shape();
    }
    const ir::Binding binding = signature().bind(shapes);
    const ir::Substitution known(binding.begin(), binding.end());
    Shape& shape = predictions_[index];
    shape.clear();
    for (const ir::Dim& dim : type.shape) {
      const ir::Dim size = dim.substitute(known);
      CONROD_CHECK(!size.is_constant() || size.value() >= 0,
                   "the inputs are too small for output {}\n  a run would name the node",
                   in_quotes(name));
      shape.push_back(size.is_constant() ? size.value() : -1);
    }
    return {.dtype = static_cast<int32_t>(type.dtype), .rank = shape.size(), .shape = shape.data()};
  }

  void run(std::optional<uintptr_t> stream) {
    const c::Logging logging(log_);
    options_.stream = stream;
    options_.outputs_on_device = stream.has_value();
    try {
      // An output of the last run may be an input of this one, so it stays until this has ended.
      engine_->run(inputs_, options_, arriving_);
      outputs_ = arriving_;
      reference::release(arriving_);
    } catch (...) {
      arriving_.clear();
      outputs_.clear();
      throw;
    }
  }

  conrod_tensor output(const char* name) const {
    const int index = signature().output_index(name);
    CONROD_CHECK(!outputs_.empty(), "there is no output {} yet\n  run the context first",
                 in_quotes(name));
    const auto* tensor = std::get_if<Tensor>(&outputs_[index]);
    CONROD_CHECK(tensor != nullptr && tensor->dtype() != DType::String,
                 "output {} is not a tensor of numbers, which is all that the C API can give\n"
                 "  use the Python package for this model",
                 in_quotes(name));
    return engine::c_view(*tensor);
  }

 private:
  const engine::Signature& signature() const { return engine_->signature(); }

  Tensor borrow(const conrod_tensor* given, const char* name) const {
    const conrod_tensor tensor = c::read_struct(given, "the tensor");
    const std::optional<DType> dtype = dtype_numbered(tensor.dtype);
    CONROD_CHECK(dtype && dtype != DType::String,
                 "the tensor for {} has the dtype {}, which is no type of numbers\n"
                 "  give one such as CONROD_FLOAT32",
                 in_quotes(name), tensor.dtype);
    const Device device = engine_->backend().device();
    CONROD_CHECK(
        tensor.memory == CONROD_HOST || (tensor.memory == CONROD_DEVICE && !device.is_cpu()),
        "the tensor for {} is not in memory that an engine on {} can use\n"
        "  give CONROD_HOST, or CONROD_DEVICE to an engine on a GPU",
        in_quotes(name), device);
    Tensor view(*dtype, c::read_shape(tensor.shape, tensor.rank), tensor.data, nullptr,
                tensor.memory == CONROD_HOST ? Device() : device);
    const int64_t alignment = std::min<int64_t>(size_of(*dtype), 8);
    CONROD_CHECK(view.count() == 0 || (tensor.data != nullptr &&
                                       std::bit_cast<uintptr_t>(tensor.data) % alignment == 0),
                 "the data for {} is NULL, or not aligned for {}", in_quotes(name), *dtype);
    return view;
  }

  std::shared_ptr<const engine::Engine> engine_;
  c::Log log_;
  Data inputs_;
  plan::RunOptions options_;
  Data outputs_;
  /// The room in which a run gives its outputs.
  Data arriving_;
  std::vector<Shape> predictions_;
};

conrod_status conrod_context_create(const conrod_engine* engine, conrod_context** context) {
  return c::guarded([&] {
    *required(context, "the place for the context") = nullptr;
    *context = new conrod_context(*required(engine, "the engine"));
  });
}

void conrod_context_free(conrod_context* context) { delete context; }

conrod_status conrod_context_set_input(conrod_context* context, const char* name,
                                       const conrod_tensor* tensor) {
  return c::guarded(
      [&] { required(context, "the context")->set_input(required(name, "the name"), tensor); });
}

conrod_status conrod_context_set_output(conrod_context* context, const char* name,
                                        const conrod_tensor* tensor) {
  return c::guarded(
      [&] { required(context, "the context")->set_output(required(name, "the name"), tensor); });
}

conrod_status conrod_context_predict_output(conrod_context* context, const char* name,
                                            conrod_tensor* tensor) {
  return c::guarded([&] {
    c::write_struct(required(context, "the context")->predict(required(name, "the name")), tensor,
                    "the tensor");
  });
}

conrod_status conrod_context_set_timeout(conrod_context* context, double seconds) {
  return c::guarded([&] { required(context, "the context")->set_timeout(seconds); });
}

conrod_status conrod_context_set_cancel(conrod_context* context, int (*cancelled)(void* user),
                                        void* user) {
  return c::guarded([&] { required(context, "the context")->set_cancel(cancelled, user); });
}

conrod_status conrod_context_run(conrod_context* context) {
  return c::guarded([&] { required(context, "the context")->run({}); });
}

conrod_status conrod_context_enqueue(conrod_context* context, void* stream) {
  return c::guarded(
      [&] { required(context, "the context")->run(std::bit_cast<uintptr_t>(stream)); });
}

conrod_status conrod_context_get_output(const conrod_context* context, const char* name,
                                        conrod_tensor* tensor) {
  return c::guarded([&] {
    c::write_struct(required(context, "the context")->output(required(name, "the name")), tensor,
                    "the tensor");
  });
}
