// What each release of TensorRT is documented to take.
//
// The sources are docs/operators.md (as of 7.2, 8.0, 8.5, 9.2, 10.15 and 11.1) and
// docs/Changelog.md of github.com/onnx/onnx-tensorrt. Where they disagree or are silent, a release
// is given the benefit.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace conrod::tools {

/// A release of TensorRT.
struct Target {
  int major_version = 0;
  int minor_version = 0;

  auto operator<=>(const Target&) const = default;
};

/// For example "tensorrt-8.5". A bare "tensorrt-8" is the last release of that series.
Target parse_target(std::string_view name);
/// For example "TensorRT 8.5".
std::string to_string(const Target& target);
/// As `parse_target` takes it.
std::string name_of(const Target& target);

/// The first release that has an operator or ships a plugin. The node's domain plays no part.
std::optional<Target> first_release_with(std::string_view op_type);
/// Having it, a release may still refuse some of its uses: `check` finds those.
bool has_operator(const Target& target, std::string_view op_type);

int64_t newest_opset(const Target& target);

/// The first release whose inputs and outputs may be uint8.
constexpr Target kFirstWithUInt8 = {8, 5};

}  // namespace conrod::tools
