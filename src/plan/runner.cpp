#include "plan/runner.h"

#include "base/system.h"
#include "plan/custom.h"
#include "plan/data.h"

namespace conrod::plan {

Tensor copy_to(Device device, const Tensor& tensor, Queue& queue) {
  if (tensor.dtype() == DType::String) return tensor.clone();
  Tensor copy = device.is_cpu() ? Tensor(tensor.dtype(), tensor.shape())
                                : queue.allocate(tensor.dtype(), tensor.shape());
  queue.copy(tensor, copy);
  return copy;
}

void Runner::compute(const ir::Node& node, const Data& inputs, const ir::Binding& binding,
                     Data& results) {
  if (const auto schedule = program_.schedule_of(node))
    return launch(node, schedule, inputs, binding, results);
  const DeviceCall* plugin = device_call(node);
  const double start = timings_ != nullptr ? now() : 0;
  results =
      plugin != nullptr ? plugin->run(inputs, context_.queue()) : evaluate(node, inputs, binding);
  if (timings_ != nullptr && plugin != nullptr) context_.queue().wait();
  if (timings_ != nullptr) count_time(&node, start);
}

Data Runner::run_deferred(const ir::op::Deferred& op, Data inputs) {
  const std::shared_ptr<const Program> program = regions_.get(op.region, inputs);
  const double start = timings_ != nullptr ? now() : 0;
  Data results = Runner(*program, context_, device_, regions_, nullptr, watcher_)
                     .run(program->driver(), std::move(inputs));
  if (timings_ != nullptr) {
    context_.queue().wait();
    count_time(&op, start);
  }
  return results;
}

Datum Runner::to_host(const Datum& datum) {
  Datum copy = datum;
  for (Tensor& tensor : tensors_of(copy)) {
    if (!tensor.device().is_cpu()) tensor = copy_to({}, tensor, context_.queue());
  }
  return copy;
}

void Runner::count_time(const void* key, double start) {
  Measure& measure = (*timings_)[key];
  measure.seconds += now() - start;
  ++measure.calls;
}

bool Runner::is_port(const Tensor& tensor) const {
  return tensor.device() == device_ &&
         reinterpret_cast<uintptr_t>(tensor.data()) % kPortAlignment == 0;
}

void Runner::launch(const ir::Node& node, const std::shared_ptr<const Schedule>& schedule,
                    const Data& data, const ir::Binding& binding, Data& results) {
  Queue& queue = context_.queue();
  Context::Scratch& scratch = context_.scratch();
  scratch.ports.resize(std::max(scratch.ports.size(), data.size() + results.size()));
  const auto inputs = std::span(scratch.ports).first(data.size());
  const auto outputs = std::span(scratch.ports).subspan(data.size(), results.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& tensor = std::get<Tensor>(data[i]);
    if (is_port(tensor)) {
      inputs[i] = tensor;
    } else if (device_.is_cpu()) {
      scratch.spares.lend(tensor.dtype(), tensor.shape(), inputs[i]);
      queue.copy(tensor, inputs[i]);
    } else {
      inputs[i] = copy_to(device_, tensor, queue);
    }
  }
  for (int i = 0; i < std::ssize(outputs); ++i) {
    place({const_cast<ir::Node*>(&node), i}, binding, outputs[i]);
  }
  if (watcher_ != nullptr) {
    watcher_->run(*schedule, binding, {inputs.begin(), inputs.end()},
                  {outputs.begin(), outputs.end()}, queue);
  } else {
    context_.run(schedule, binding, inputs, outputs, timings_);
  }
  std::ranges::copy(outputs, results.begin());
  for (Tensor& port : outputs) reference::release(port);
  for (Tensor& port : inputs) reference::release(port);
}

void Runner::place(ir::Value value, const ir::Binding& binding, Tensor& tensor) {
  Context::Scratch& scratch = context_.scratch();
  const DType dtype = value.dtype();
  Shape& shape = scratch.shape;
  shape.clear();
  for (const ir::Dim& dim : value.shape()) shape.push_back(dim.evaluate(binding));

  const ir::Values& ports = program_.driver().outputs;
  const Tensor* buffer = nullptr;
  for (size_t i = 0; buffer == nullptr && i < buffers_.size(); ++i) {
    if (const auto& given = buffers_[i]; given && ports[i] == value) buffer = &*given;
  }
  if (buffer != nullptr && is_port(*buffer) && buffer->dtype() == dtype &&
      buffer->shape() == shape) {
    tensor = *buffer;
  } else if (!device_.is_cpu()) {
    tensor = context_.queue().allocate(dtype, shape);
  } else if (buffer != nullptr || !program_.driver().is_output(value)) {
    scratch.spares.lend(dtype, shape, tensor);
  } else {
    tensor = scratch.outputs.make(dtype, shape);
  }
}

}  // namespace conrod::plan
