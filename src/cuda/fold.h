// A convolution over a few channels starves the tensor cores. Folding patches of pixels into
// channels, and neighbouring output pixels into columns, gives an equal one that feeds them.
#pragma once

#include <vector>

#include "cuda/product.h"

namespace conrod::cuda {

struct Fold {
  /// The input pixels that become one.
  int64_t patch_h;
  int64_t patch_w;
  /// The output pixels, along W, that become one. 0 leaves the window as it is, and only pads the
  /// channels.
  int64_t outputs;
};
std::string to_string(const Fold& fold);

std::vector<Fold> possible_folds(const Product& product);

/// What `product` becomes, with its input in `dtype`. Its weights have a shape but no elements.
Product folded(const Product& product, const Fold& fold, DType dtype);

/// Appends the stage that folds the chain's first input, and gives the product with its weights.
Product add_fold(Chain& chain, Toolbox& toolbox, const Product& product, const Fold& fold,
                 DType dtype);

}  // namespace conrod::cuda
