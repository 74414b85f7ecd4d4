#include "lower/facts.h"

namespace conrod::lower {

const Fact* Facts::find(const std::string& name) const {
  const auto found = tensors.find(name);
  return found != tensors.end() ? &found->second : nullptr;
}

bool Facts::inlines(const onnx::Node& node) const {
  const auto found = inner.find(&node);
  return found != inner.end() && !found->second.empty() && found->second.back().is_inlined &&
         !deferred.contains(&node);
}

}  // namespace conrod::lower
