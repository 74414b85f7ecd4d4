// NaNs and infinities: how many there are, and where they come from.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "tools/verify/as_written.h"
#include "tools/verify/verify.h"

namespace conrod::tools {

struct NonFinite {
  int64_t nans = 0;
  int64_t infinities = 0;
  /// The floats among which they are.
  int64_t among = 0;

  int64_t count() const { return nans + infinities; }
  bool is_all() const { return among > 0 && count() == among; }
  /// Whether agreeing with it would prove nothing. Infinities beside numbers may be a mask.
  bool is_spoilt() const { return nans > 0 || is_all(); }
};
NonFinite non_finite_in(const Datum& datum);

/// Which tensors hold any, in one run of a model as written.
class NonFiniteTrail {
 public:
  NonFiniteTrail(const AsWritten& model, const Data& inputs);

  NonFinite in(const std::string& tensor) const;
  /// The node or the input at which those of `tensor` arise. `whose` names the model.
  Fault source_of(std::string tensor, std::string_view whose) const;

 private:
  /// Of those that `node` reads, one with NaNs, or else with infinities. Null if all are finite.
  const std::string* spoilt_input_of(const onnx::Node& node) const;

  const onnx::Graph& graph_;
  std::map<std::string, NonFinite> tensors_;
};

}  // namespace conrod::tools
