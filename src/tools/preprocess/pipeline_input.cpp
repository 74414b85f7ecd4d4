#include "tools/preprocess/pipeline_input.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "reference/evaluate.h"
#include "tools/preprocess/preprocess.h"
#include "tools/preprocess/settle.h"
#include "tools/preprocess/slips.h"
#include "tools/sample_files.h"
#include "tools/text_file.h"

namespace conrod::tools {
namespace {

using engine::Signature;

int choose_input(const Signature& signature, const Data& ours) {
  std::vector<int> pictures;
  for (int i = 0; i < std::ssize(ours); ++i) {
    const auto* tensor = std::get_if<Tensor>(&ours[i]);
    if (ours.size() == 1 || (tensor != nullptr && tensor->rank() >= 4)) pictures.push_back(i);
  }
  CONROD_CHECK(pictures.size() == 1,
               "the model has {} inputs\n  say which the pipeline's is, as in {}=FILE", ours.size(),
               ours.empty() ? "NAME" : printable(signature.inputs().front().name));
  return pictures.front();
}

/// A raw file, or a flat array, is taken to be of our shape.
Tensor read_theirs(const Signature& signature, const InputFile& file, const Tensor& ours) {
  if (has_extension(file.path, ".bin") || has_extension(file.path, ".raw")) {
    const Bytes content = read_file(file.path);
    for (const DType dtype : {ours.dtype(), DType::Float32, DType::Float16, DType::UInt8}) {
      if (content.size() != ours.count() * size_of(dtype)) continue;
      return Tensor(dtype, ours.shape(), content.data(), content.owner()).clone();
    }
    fail("cannot use {}: its {} bytes do not fit {}\n  save it as a .npy file, which has its shape",
         in_quotes(file.path), content.size(), ours);
  }
  Data inputs(signature.inputs().size());
  read_tensors(signature, file, {}, {}, inputs);
  const auto* tensor = std::get_if<Tensor>(&inputs[*file.input]);
  CONROD_CHECK(tensor != nullptr, "{} does not hold one tensor", in_quotes(file.path));
  const bool is_flat = tensor->count() == ours.count() && ours.rank() > 2 && tensor->rank() > 0 &&
                       tensor->rank() <= 2 &&
                       tensor->shape().back() * ours.shape()[0] >= ours.count();
  return is_flat ? tensor->reshaped(ours.shape()) : *tensor;
}

Tensor as_floats(const Tensor& tensor, std::string_view whose) {
  CONROD_CHECK((is_float(tensor.dtype()) || is_integer(tensor.dtype())) && tensor.count() > 0,
               "{} input is {}, which has no numbers to compare", whose, tensor);
  return reference::convert(tensor, DType::Float32);
}

int64_t count_not_finite(const Tensor& floats) {
  return std::ranges::count_if(floats.values<float>(), [](float x) { return !std::isfinite(x); });
}

Tensor batch_items(const Tensor& floats, int64_t first, int64_t count) {
  Shape shape = floats.shape();
  const int64_t size = floats.count() / std::exchange(shape[0], count);
  return {DType::Float32, shape, floats.data<float>() + first * size, floats.owner()};
}

/// Of two tensors with equally many values.
double largest_gap(const Tensor& theirs, const Tensor& ours) {
  double largest = 0;
  for (int64_t i = 0; i < ours.count(); ++i)
    largest = std::max<double>(largest, std::abs(theirs.data<float>()[i] - ours.data<float>()[i]));
  return largest;
}

/// Near 0 for the same pixels in the same places, however they are normalised.
double unlikeness(const Tensor& theirs, const Tensor& ours) {
  if (theirs.count() != ours.count()) return 1;
  const auto doubles = [](const Tensor& floats) {
    return std::vector<double>(floats.values<float>().begin(), floats.values<float>().end());
  };
  return largest_gap(theirs, ours) == 0 ? 0 : mismatch(doubles(theirs), doubles(ours));
}

/// The clip in which the two differ most. The others may differ by rounding alone.
void keep_one_clip(Tensor& theirs, Tensor& ours) {
  std::vector<double> gaps;
  for (int64_t clip = 0; clip < ours.shape()[0]; ++clip)
    gaps.push_back(largest_gap(batch_items(theirs, clip, 1), batch_items(ours, clip, 1)));
  const int64_t worst = std::ranges::max_element(gaps) - gaps.begin();
  for (Tensor* each : {&theirs, &ours}) *each = batch_items(*each, worst, 1);
}

/// Cuts the longer batch to the stretch that is most like the shorter one.
std::string even_batches(Tensor& theirs, Tensor& ours) {
  const int64_t their_size = theirs.shape()[0];
  const int64_t our_size = ours.shape()[0];
  Tensor& longer = their_size > our_size ? theirs : ours;
  const Tensor& shorter = their_size > our_size ? ours : theirs;
  const int64_t count = shorter.shape()[0];
  std::vector<double> misfits;
  for (int64_t first = 0; first + count <= longer.shape()[0]; ++first)
    misfits.push_back(unlikeness(batch_items(longer, first, count), shorter));
  const int64_t best = std::ranges::min_element(misfits) - misfits.begin();
  longer = batch_items(longer, best, count);
  return fmt::format(
      "batch size: theirs is {}, and ours is {}. {} item {} is held against the first of {}",
      their_size, our_size, their_size > our_size ? "Their" : "Our", best,
      their_size > our_size ? "ours" : "theirs");
}

class Comparison {
 public:
  Comparison(Tensor theirs, Tensor ours, std::optional<Recipe> recipe)
      : theirs_(std::move(theirs)),
        ours_(std::move(ours)),
        recipe_(std::move(recipe)),
        layout_(recipe_ ? recipe_->layout : guess_layout(ours_.shape())) {
    if (layout_.empty() && ours_.rank() == 4) layout_ = "nchw";
    const auto [low, high] = std::ranges::minmax(ours_.values<float>());
    level_ =
        layout_.empty() ? 1e-5 * std::max(-low, high) : (static_cast<double>(high) - low) / 255;
    if (!recipe_ && !layout_.empty()) {
      recipe_ = recognise_normalisation(Planes(ours_.data<float>(), ours_.shape(), layout_));
    }
    if (recipe_) {
      level_ = std::abs(std::ranges::max({recipe_->gain(0), recipe_->gain(1), recipe_->gain(2)}));
    }
    measure();
  }

  bool is_close() const { return largest_ && *largest_ <= 1.01 * level_; }

  std::string extent() const {
    if (!largest_)
      return fmt::format("theirs is [{}], and ours is [{}]", join(theirs_.shape(), ","),
                         join(ours_.shape(), ","));
    if (*largest_ == 0) return "the values are equal";
    return fmt::format("the values differ by up to {:.3g}{}", *largest_,
                       layout_.empty() || level_ == 0
                           ? ""
                           : fmt::format(", or {:.3g} grey level(s)", *largest_ / level_));
  }

  void find_slips(Slips& slips) {
    if (is_close() || layout_.empty()) return;
    const size_t known = slips.size();
    if (layout_[0] == 'n' && theirs_.rank() == ours_.rank() &&
        theirs_.shape()[0] != ours_.shape()[0] && theirs_.count() != ours_.count()) {
      slips.push_back(even_batches(theirs_, ours_));
      measure();
      if (is_close()) return;
    }
    if (largest_ && layout_.size() == 5 && layout_[0] == 'n') keep_one_clip(theirs_, ours_);
    if (std::optional<Pairing> pairing = pair_pixels(theirs_, ours_, layout_, slips)) {
      pair_frames(*pairing, slips);
      compare_values(*pairing, recipe_, level_, slips);
    }
    if (slips.size() > known) return;
    slips.emplace_back(largest_ ? "none of the usual slips explains it" : "the shape differs");
  }

 private:
  void measure() {
    if (theirs_.shape() == ours_.shape()) largest_ = largest_gap(theirs_, ours_);
  }

  Tensor theirs_;
  Tensor ours_;
  std::optional<Recipe> recipe_;
  std::string layout_;
  /// How far apart two values may be.
  double level_;
  /// Empty if the shapes differ.
  std::optional<double> largest_;
};

/// A model that takes a clip's frames as channels has an axis less than its recipe.
Tensor unfolded(const Tensor& theirs, const Shape& shape) {
  const bool is_folded = shape.size() == 5 &&
                         theirs.shape() == Shape{shape[0], shape[1] * shape[2], shape[3], shape[4]};
  return is_folded ? theirs.reshaped(shape) : theirs;
}

/// What the model gets for one input, after any preprocessing.
Tensor model_input(const Signature& signature, const Data& ours, int input) {
  const engine::Port& port = signature.inputs()[input];
  const auto* given = std::get_if<Tensor>(&ours[input]);
  CONROD_CHECK(given != nullptr, "input {} is not a tensor", in_quotes(port.name));
  const std::optional<Recipe> recipe = recipe_of(signature, port);
  return recipe ? preprocessed(*recipe, *given) : *given;
}

InputFile file_for(const Signature& signature, const Data& ours, const std::string& argument) {
  InputFile file = split_argument(signature, argument);
  if (!file.input) file.input = choose_input(signature, ours);
  return file;
}

/// A later sample must be all but the same pixels, since one that merely looks alike would hide a
/// slip of sampling.
std::optional<Sample> later_match(const Signature& signature, const Sample& first,
                                  SampleStream& rest, const InputFile& file) {
  constexpr int kMostSamples = 256;
  constexpr double kSamePixels = 2e-3;
  const auto floats_of = [&](const Sample& sample) {
    return as_floats(model_input(signature, sample.inputs, *file.input), "our");
  };
  const Tensor own = floats_of(first);
  const Tensor theirs = as_floats(read_theirs(signature, file, own), "the pipeline's");
  if (theirs.count() != own.count()) return std::nullopt;
  std::optional<Sample> best;
  double least = std::min(unlikeness(theirs, own) / 2, kSamePixels);
  for (int seen = 1; seen < kMostSamples && least > kRoundingMismatch; ++seen) {
    progress("looking for their sample", seen, 0);
    std::optional<Sample> sample = rest.next();
    if (!sample) break;
    if (const double found = unlikeness(theirs, floats_of(*sample)); found < least) {
      least = found;
      best = std::move(sample);
    }
  }
  return best;
}

}  // namespace

InputDifference explain_pipeline_input(const Signature& signature, SampleStream ours,
                                       const std::string& argument) {
  const Sample first = ours.next().value();
  InputDifference result = explain_pipeline_input(signature, first.inputs, argument);
  if (result.agrees || !ours.has_many()) return result;
  const std::optional<Sample> later =
      later_match(signature, first, ours, file_for(signature, first.inputs, argument));
  if (!later) return result;
  result = explain_pipeline_input(signature, later->inputs, argument);
  result.text.insert(0, fmt::format("theirs is a later sample, {}\n", in_quotes(later->name)));
  return result;
}

InputDifference explain_pipeline_input(const Signature& signature, const Data& ours,
                                       const std::string& argument) {
  const InputFile file = file_for(signature, ours, argument);
  const engine::Port& port = signature.inputs()[*file.input];
  const std::optional<Recipe> recipe = recipe_of(signature, port);
  const Tensor own = model_input(signature, ours, *file.input);
  const Tensor theirs = read_theirs(signature, file, own);
  const Tensor our_floats = as_floats(own, "our");
  const Tensor their_floats = unfolded(as_floats(theirs, "the pipeline's"), own.shape());
  CONROD_CHECK(count_not_finite(our_floats) == 0,
               "input {} holds NaN or infinity, so nothing can be held against it",
               in_quotes(port.name));

  InputDifference result = {};
  if (!recipe && theirs.shape() == own.shape()) {
    result.inputs = ours;
    result.inputs[*file.input] = reference::convert(theirs, own.dtype());
  }
  Slips slips;
  if (!recipe && theirs.dtype() != own.dtype()) {
    slips.push_back(
        fmt::format("another type: theirs is {}, and ours is {}", theirs.dtype(), own.dtype()));
  }
  std::string extent;
  if (const int64_t count = count_not_finite(their_floats); count > 0) {
    extent = fmt::format("{} of its values are NaN or infinite", count);
  } else {
    Comparison comparison(their_floats, our_floats, recipe);
    extent = comparison.extent();
    comparison.find_slips(slips);
    result.agrees = comparison.is_close() && slips.empty();
  }
  result.text =
      fmt::format("{} {} input {}: {}\n", in_quotes(file.path),
                  result.agrees ? "agrees with" : "differs from", in_quotes(port.name), extent);
  for (const std::string& slip : slips) result.text += fmt::format("  {}\n", slip);
  return result;
}

}  // namespace conrod::tools
