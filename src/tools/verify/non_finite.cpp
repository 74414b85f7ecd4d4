#include "tools/verify/non_finite.h"

#include <algorithm>
#include <cmath>

#include "engine/pins.h"
#include "reference/evaluate.h"

namespace conrod::tools {
namespace {

template <class T>
void count_non_finite(const Tensor& floats, NonFinite& found) {
  for (const T x : floats.values<T>()) {
    found.nans += std::isnan(x) ? 1 : 0;
    found.infinities += std::isinf(x) ? 1 : 0;
  }
  found.among += floats.count();
}

void add_non_finite(const Tensor& tensor, NonFinite& found) {
  if (tensor.dtype() == DType::Float64) {
    count_non_finite<double>(tensor, found);
  } else if (is_float(tensor.dtype())) {
    count_non_finite<float>(reference::convert(tensor, DType::Float32), found);
  }
}

/// Whether an infinity from this operator is its value at 0, and no overflow.
bool has_pole(const std::string& type) {
  return type == "Div" || type == "Reciprocal" || type == "Log";
}

}  // namespace

NonFinite non_finite_in(const Datum& datum) {
  NonFinite found;
  if (const auto* tensor = std::get_if<Tensor>(&datum)) add_non_finite(*tensor, found);
  if (const auto* items = std::get_if<Sequence>(&datum)) {
    for (const Tensor& item : *items) add_non_finite(item, found);
  }
  return found;
}

NonFiniteTrail::NonFiniteTrail(const AsWritten& model, const Data& inputs)
    : graph_(model.model().graph) {
  const Data outputs = model.run(inputs, [&](const std::string& name, const Tensor& value) {
    tensors_[name] = non_finite_in(value);
  });
  for (size_t i = 0; i < outputs.size(); ++i)
    tensors_[graph_.outputs.at(i).name] = non_finite_in(outputs[i]);
}

NonFinite NonFiniteTrail::in(const std::string& tensor) const {
  const auto found = tensors_.find(tensor);
  return found != tensors_.end() ? found->second : NonFinite();
}

const std::string* NonFiniteTrail::spoilt_input_of(const onnx::Node& node) const {
  for (const auto kind : {&NonFinite::nans, &NonFinite::infinities}) {
    for (const std::string& name : node.inputs) {
      if (in(name).*kind > 0) return &name;
    }
  }
  return nullptr;
}

Fault NonFiniteTrail::source_of(std::string tensor, std::string_view whose) const {
  std::map<std::string, int> makers;
  for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
    for (const std::string& name : graph_.nodes[index].outputs) makers[name] = index;
  }
  while (const auto maker = makers.extract(tensor)) {
    const onnx::Node& node = graph_.nodes[maker.mapped()];
    if (const std::string* earlier = spoilt_input_of(node)) {
      tensor = *earlier;
      continue;
    }
    const NonFinite found = in(tensor);
    const bool overflows = found.nans == 0 && !has_pole(node.op_type);
    return {overflows ? Fault::Cause::Overflow : Fault::Cause::NotFinite,
            engine::source_of(graph_.nodes, maker.mapped()),
            fmt::format("in {}, it reads finite values, and {} of its {} results are {}", whose,
                        found.count(), found.among, found.nans > 0 ? "NaN" : "infinite"),
            overflows ? "compute it in a wider type, or check that the inputs are in the range "
                        "that the model expects"
                      : "check its weights, and give real inputs in the range that the model "
                        "expects"};
  }
  return {Fault::Cause::NotFinite, std::nullopt,
          fmt::format("{} holds NaN or infinity before any node runs", in_quotes(tensor)),
          "give it finite values"};
}

}  // namespace conrod::tools
