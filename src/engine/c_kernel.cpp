#include "engine/c_kernel.h"

#include <algorithm>
#include <bit>
#include <exception>
#include <list>

#include "base/text.h"
#include "lower/custom.h"

namespace conrod::engine {
namespace {

using lower::CustomAttributes;
using lower::Invocation;

/// What a kernel is handed. Its functions find their way back here by a cast.
class Call : public conrod_call {
 public:
  Call(const Invocation& invocation, const CustomAttributes& attributes);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  Sequence run(conrod_kernel kernel);

 private:
  /// No exception may cross the kernel, so the first is kept until that returns.
  template <class Result, class Work>
  static Result serve(const conrod_call* call, Result otherwise, Work work) noexcept {
    Call& self = *static_cast<Call*>(const_cast<conrod_call*>(call));
    try {
      return work(self);
    } catch (...) {
      if (!self.failure_) self.failure_ = std::current_exception();
      return otherwise;
    }
  }

  template <class T>
  std::optional<T> single(const char* name, const char* kind) const {
    const Tensor* value = attribute(name);
    if (value == nullptr) return std::nullopt;
    if constexpr (std::is_same_v<T, double>) {
      if (value->count() == 1 && value->dtype() == DType::Float32) return *value->data<float>();
      if (value->count() == 1 && value->dtype() == DType::Int64) return *value->data<int64_t>();
    }
    CONROD_CHECK(value->count() == 1 && value->dtype() == dtype_of<T>(),
                 "the plugin reads the attribute {} as {}, but it is {}\n  correct one of the two",
                 in_quotes(name), kind, *value);
    return *value->data<T>();
  }

  void offer_attributes();
  const Tensor* attribute(const char* name) const;
  Tensor make(DType dtype, const Shape& shape) const;
  void* shape_output(size_t output, const int64_t* shape);

  const Invocation& invocation_;
  const CustomAttributes& attributes_;
  std::vector<std::optional<Tensor>> results_;
  /// Of the inputs, then the outputs, then attributes.
  std::list<conrod_tensor> views_;
  std::vector<conrod_tensor*> ports_;
  std::list<std::string> texts_;
  Sequence scratch_;
  std::exception_ptr failure_;
};

void refuse_strings(DType dtype) {
  CONROD_CHECK(dtype != DType::String,
               "a plugin in C cannot take or give strings\n  write this operator in Python");
}

Call::Call(const Invocation& invocation, const CustomAttributes& attributes)
    : conrod_call{sizeof(conrod_call)},
      invocation_(invocation),
      attributes_(attributes),
      results_(invocation.outputs.size()) {
  input_count = invocation.inputs.size();
  output_count = invocation.outputs.size();
  for (const Tensor& input : invocation.inputs) {
    refuse_strings(input.dtype());
    ports_.push_back(&views_.emplace_back(c_view(input)));
  }
  const int32_t memory = invocation.queue != nullptr ? CONROD_DEVICE : CONROD_HOST;
  for (size_t i = 0; i < output_count; ++i) {
    const auto& [dtype, shape] = invocation.outputs[i];
    refuse_strings(dtype);
    ports_.push_back(&views_.emplace_back(conrod_tensor{
        sizeof(conrod_tensor), static_cast<int32_t>(dtype), memory, shape.size(), shape.data()}));
    if (std::ranges::count(shape, -1) == 0) shape_output(i, shape.data());
  }
  inputs = ports_.data();
  outputs = ports_.data() + input_count;
  if (invocation.queue != nullptr) stream = std::bit_cast<void*>(invocation.queue->stream());

  offer_attributes();
  allocate = [](const conrod_call* call, size_t output, const int64_t* shape) {
    return serve<void*>(call, nullptr,
                        [&](Call& self) { return self.shape_output(output, shape); });
  };
  scratch = [](const conrod_call* call, size_t bytes) {
    return serve<void*>(call, nullptr, [&](Call& self) {
      const Shape shape = {static_cast<int64_t>(bytes)};
      return self.scratch_.emplace_back(self.make(DType::UInt8, shape)).data();
    });
  };
}

void Call::offer_attributes() {
  integer = [](const conrod_call* call, const char* name, int64_t otherwise) {
    return serve(call, otherwise, [&](Call& self) {
      return self.single<int64_t>(name, "an integer").value_or(otherwise);
    });
  };
  real = [](const conrod_call* call, const char* name, double otherwise) {
    return serve(call, otherwise, [&](Call& self) {
      return self.single<double>(name, "a number").value_or(otherwise);
    });
  };
  text = [](const conrod_call* call, const char* name, const char* otherwise) {
    return serve(call, otherwise, [&](Call& self) {
      const std::optional<std::string> value = self.single<std::string>(name, "a string");
      return value ? self.texts_.emplace_back(*value).c_str() : otherwise;
    });
  };
  tensor = [](const conrod_call* call, const char* name) {
    return serve<const conrod_tensor*>(call, nullptr, [&](Call& self) {
      const Tensor* value = self.attribute(name);
      if (value != nullptr) refuse_strings(value->dtype());
      return value != nullptr ? &self.views_.emplace_back(c_view(*value)) : nullptr;
    });
  };
}

const Tensor* Call::attribute(const char* name) const {
  CONROD_CHECK(name != nullptr, "the plugin asks for an attribute whose name is NULL");
  const auto found = attributes_.find(std::string_view(name));
  return found != attributes_.end() ? &found->second.value : nullptr;
}

Tensor Call::make(DType dtype, const Shape& shape) const {
  return invocation_.queue != nullptr ? invocation_.queue->allocate(dtype, shape)
                                      : Tensor(dtype, shape);
}

void* Call::shape_output(size_t output, const int64_t* shape) {
  CONROD_CHECK(output < output_count, "the plugin allocates output {}, but its signature has {}",
               output + 1, output_count);
  const Invocation::Output& promised = invocation_.outputs[output];
  const size_t rank = promised.shape.size();
  CONROD_CHECK(shape != nullptr || rank == 0, "the plugin allocates an output with no shape");
  // What was handed out before may still be written to.
  if (results_[output]) scratch_.push_back(*results_[output]);
  const Tensor& made = results_[output].emplace(make(promised.dtype, Shape(shape, shape + rank)));
  *ports_[input_count + output] = c_view(made);
  return made.data();
}

Sequence Call::run(conrod_kernel kernel) {
  std::optional<std::string> complaint;
  try {
    if (const char* message = kernel(this)) complaint = message;
  } catch (const std::exception& thrown) {
    complaint = thrown.what();
  } catch (...) {
    complaint = "it threw an exception";
  }
  if (failure_) std::rethrow_exception(failure_);
  CONROD_CHECK(!complaint, "its plugin failed: {}", printable(*complaint));
  Sequence given;
  for (const std::optional<Tensor>& result : results_) {
    CONROD_CHECK(result,
                 "the plugin gave output {} no shape\n"
                 "  call `allocate` for each output that has a '?' in the signature",
                 given.size() + 1);
    given.push_back(*result);
  }
  return given;
}

lower::KernelMaker maker_of(conrod_kernel kernel) {
  if (kernel == nullptr) return {};
  return [kernel](const CustomAttributes& attributes) {
    return [kernel, attributes](const Invocation& invocation) {
      return Call(invocation, attributes).run(kernel);
    };
  };
}

}  // namespace

conrod_tensor c_view(const Tensor& tensor) {
  return {.size = sizeof(conrod_tensor),
          .dtype = static_cast<int32_t>(tensor.dtype()),
          .memory = tensor.device().is_cpu() ? CONROD_HOST : CONROD_DEVICE,
          .rank = tensor.shape().size(),
          .shape = tensor.shape().data(),
          .data = tensor.data()};
}

void define_c_operator(const char* name, const char* signature, conrod_kernel cpu,
                       conrod_kernel cuda) {
  CONROD_CHECK(name != nullptr && signature != nullptr,
               "an operator's name or signature is NULL\n  give both");
  lower::define_operator(name, signature, maker_of(cpu), maker_of(cuda));
}

}  // namespace conrod::engine
