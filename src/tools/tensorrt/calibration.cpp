#include "tools/tensorrt/calibration.h"

#include "base/error.h"
#include "reference/evaluate.h"
#include "tools/precision/calibrate.h"
#include "tools/tensorrt/caller.h"

namespace conrod::tools::tensorrt {
namespace {

Tensor fetch(const engine::Port& port, const Shape& shape, uintptr_t address, int64_t sample,
             Device device) {
  const DType own = port.dtype().value_or(DType::Float32);
  const bool as_it_is = own == DType::Int32 || own == DType::Int64 || own == DType::Bool;
  const Tensor host(as_it_is ? own : DType::Float32, shape);
  CONROD_CHECK(address != 0, "the calibrator gave no address for {}", in_quotes(port.name));
  copy(tensor_at(address + sample * host.byte_size(), host.dtype(), shape, device), host, {});
  return reference::convert(host, own);
}

}  // namespace

engine::Ranges calibrated_ranges(const engine::Imported& imported, const engine::Shapes& shapes,
                                 int64_t samples, const NextBatch& next,
                                 const std::string& method) {
  const std::vector<engine::Port>& ports = imported.signature.inputs();
  imported.signature.bind(shapes);
  const Device device = callers_device();
  const auto walk = [&](SampleSet::Visit visit) {
    int64_t batches = 0;
    for (auto addresses = next(); !addresses.empty(); addresses = next(), ++batches) {
      CONROD_CHECK(addresses.size() == ports.size(),
                   "the calibrator gave {} addresses for {} inputs\n"
                   "  give one for each of the names that get_batch is passed, in that order",
                   addresses.size(), ports.size());
      for (int64_t sample = 0; sample < samples; ++sample) {
        Data inputs;
        for (size_t i = 0; i < ports.size(); ++i) {
          inputs.emplace_back(
              fetch(ports[i], shapes.at(ports[i].name), addresses[i], sample, device));
        }
        visit(fmt::format("batch {}", batches), inputs);
      }
    }
    CONROD_CHECK(batches > 0,
                 "the calibrator gave neither a cache nor a batch\n"
                 "  return the inputs' addresses from get_batch, and None only after the last");
  };
  return calibrate(AsWritten(*imported.model), SampleSet::walked_by(walk),
                   calibration_named(method))
      .ranges;
}

}  // namespace conrod::tools::tensorrt
