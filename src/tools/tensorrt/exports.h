// The JSON that trtexec exports, which other people's scripts read.
#pragma once

#include <string>
#include <vector>

#include "tools/tensorrt/timing.h"

namespace conrod::tools::tensorrt {

/// For example "1x1000".
std::string dimensions_of(const Tensor& tensor);
/// The elements of a host tensor, each with the digits that tell it apart.
std::string values_of(const Tensor& tensor, std::string_view separator);

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// Item I of a sequence is NAME/I, and an empty optional is left out.
std::vector<NamedTensor> named_tensors(const std::vector<engine::Port>& ports, const Data& data);

double median_of(std::vector<double> values);

std::string outputs_json(const std::vector<NamedTensor>& outputs);
std::string times_json(const std::vector<Run>& runs);
std::string profile_json(const std::vector<Layer>& layers);
/// Each layer is its name alone, unless it is `detailed`.
std::string layers_json(const engine::Engine& engine, bool detailed);

}  // namespace conrod::tools::tensorrt
