#include "plan/custom.h"

#include <algorithm>

#include "plan/schedule.h"

namespace conrod::plan {
namespace {

template <class Function>
const Function* function_of(const ir::Node& node) {
  const auto* host = node.op.as<ir::op::Host>();
  return host != nullptr && host->function != nullptr ? host->function->target<Function>()
                                                      : nullptr;
}

bool has_strings(const ir::Node& node) {
  return std::ranges::count(node.inputs, DType::String, &ir::Value::dtype) > 0 ||
         std::ranges::count(node.types, DType::String, &ir::Type::dtype) > 0;
}

}  // namespace

Data DeviceCall::run(const Data& inputs, Queue& queue) const {
  Data results;
  streams->lend(queue, origins, [&](ir::DeviceQueue& lent) {
    Data on_device;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor& tensor = constants[i] ? *constants[i] : std::get<Tensor>(inputs[i]);
      const bool aligned = reinterpret_cast<uintptr_t>(tensor.data()) % kPortAlignment == 0;
      on_device.emplace_back(!tensor.device().is_cpu() && aligned ? tensor : lent.copy(tensor));
    }
    results = function(on_device, lent);
  });
  return results;
}

Data DeviceCall::operator()(const Data& /*inputs*/, const ir::Binding& /*binding*/) const {
  fail("a plugin's GPU kernel cannot run on the host");
}

void place_custom(ir::Node& node, Backend& backend) {
  const auto* custom = function_of<ir::CustomFunction>(node);
  if (custom == nullptr) return;
  const Streams* streams = Streams::of(backend);
  if (streams == nullptr || !custom->on_device || has_strings(node)) {
    try {
      return custom->expect_host_kernel();
    } catch (const Error& error) {
      ir::fail_at(node.origins, error.what());
    }
  }
  DeviceCall call{custom->on_device, streams, {}, node.origins};
  for (const ir::Value& input : node.inputs) {
    std::optional<Tensor>& copy = call.constants.emplace_back();
    if (const Tensor* constant = input.constant()) {
      copy = backend.weights().get(*constant, "", [&] { return backend.upload(*constant); });
    }
  }
  ir::op::Host placed = *node.op.as<ir::op::Host>();
  placed.function = std::make_shared<ir::HostFunction>(std::move(call));
  node.op = placed;
}

const DeviceCall* device_call(const ir::Node& node) { return function_of<DeviceCall>(node); }

}  // namespace conrod::plan
