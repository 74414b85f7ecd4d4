// A model's inputs from files, and its outputs into one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/signature.h"
#include "engine/zip.h"

namespace conrod::tools {

/// Each of `arguments` is NAME=FILE, or a FILE alone: the only input, or an .npz of inputs by name.
/// A raw file takes the model's type, and its shape from `shapes`, or else from its size, or else
/// from `tuned`. A picture goes to the inputs that take pictures. Of a folder or a video it gives
/// the first sample: `SampleStream` gives them all.
Data read_inputs(const engine::Signature& signature, const std::vector<std::string>& arguments,
                 const engine::Shapes& shapes, const engine::Shapes& tuned);

struct InputFile {
  /// Empty if the argument names none.
  std::optional<int> input;
  std::string path;
};
InputFile split_argument(const engine::Signature& signature, const std::string& argument);

bool has_tensor_extension(std::string_view path);

/// Puts what a file of tensors holds into its places in `inputs`, without checking its shapes.
void read_tensors(const engine::Signature& signature, const InputFile& file,
                  const engine::Shapes& shapes, const engine::Shapes& tuned, Data& inputs);

/// Fails as `write_outputs` would, as far as that is known before a run.
void check_output_path(const std::string& path, const engine::Signature& signature);

/// An .npz of outputs by name, or for a path that ends in .npy the only output. Item I of a
/// sequence is NAME/I, and an empty optional is left out.
void write_outputs(const std::string& path, const engine::Signature& signature,
                   const Data& outputs);

/// `write_outputs` for several runs, whose arrays differ by a prefix.
class OutputFile {
 public:
  void add(const engine::Signature& signature, const Data& outputs, const std::string& prefix = "");
  void write(const std::string& path) const;

 private:
  std::vector<engine::ZipMember> arrays_;
};

}  // namespace conrod::tools
