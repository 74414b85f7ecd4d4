// A model's inputs from files, and its outputs into one.
#pragma once

#include <string>
#include <vector>

#include "engine/signature.h"

namespace conrod::tools {

/// Each of `arguments` is NAME=FILE, or a FILE alone: the only input, or an .npz of inputs by name.
/// A raw file takes the model's type, and its shape from `shapes`, or else from its size, or else
/// from `tuned`.
Data read_inputs(const engine::Signature& signature, const std::vector<std::string>& arguments,
                 const engine::Shapes& shapes, const engine::Shapes& tuned);

/// Fails as `write_outputs` would, as far as that is known before a run.
void check_output_path(const std::string& path, const engine::Signature& signature);

/// An .npz of outputs by name, or for a path that ends in .npy the only output. Item I of a
/// sequence is NAME/I, and an empty optional is left out.
void write_outputs(const std::string& path, const engine::Signature& signature,
                   const Data& outputs);

}  // namespace conrod::tools
