#pragma once

#include <string>
#include <string_view>

namespace conrod::onnx {

/// Fails, saying what the file is and what to do, if it is of a kind that people mistake for a
/// model. `name` is ready to print.
void refuse_lookalike(std::string_view content, const std::string& name);

/// The same for a file of weights, which may hold anything but a stand-in for itself.
void refuse_lfs_pointer(std::string_view content, const std::string& name);

}  // namespace conrod::onnx
