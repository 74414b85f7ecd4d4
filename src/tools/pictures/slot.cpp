#include "tools/pictures/slot.h"

#include <algorithm>

#include "base/error.h"
#include "tools/preprocess/nodes.h"
#include "tools/preprocess/preprocess.h"
#include "tools/preprocess/settle.h"

namespace conrod::tools {
namespace {

/// For a model that does its own preprocessing, as TensorFlow's detectors do.
std::optional<Recipe> plain_bytes(const engine::Port& port) {
  if (port.dtype() != DType::UInt8 || !guess_layout(port.declared).ends_with('c')) return {};
  return settled({.fit = Recipe::Fit::None}, port.declared);
}

/// Gives the end of what it wrote.
uint8_t* copy_in_colour(const Tensor& frame, Colour colour, uint8_t* to) {
  const std::span<const uint8_t> rgb = frame.values<uint8_t>();
  if (colour == Colour::Rgb) return std::ranges::copy(rgb, to).out;
  for (size_t at = 0; at < rgb.size(); at += 3) {
    if (colour == Colour::Bgr) {
      to = std::ranges::reverse_copy(rgb.subspan(at, 3), to).out;
    } else {
      const auto weighted = rgb[at] * kLuma[0] + rgb[at + 1] * kLuma[1] + rgb[at + 2] * kLuma[2];
      *to++ = static_cast<uint8_t>((weighted + kLumaTotal / 2) / kLumaTotal);
    }
  }
  return to;
}

}  // namespace

Tensor Slot::fill(const std::vector<Tensor>& frames) const {
  const int64_t length = recipe.clip.value_or(1);
  Shape shape = frames.front().shape();
  shape.back() = channel_count(*recipe.source);
  if (recipe.has_axis('t')) shape.insert(shape.begin(), length);
  if (recipe.has_axis('n')) shape.insert(shape.begin(), copies);
  Tensor tensor(DType::UInt8, shape);
  auto* to = tensor.data<uint8_t>();
  const int64_t last = std::ssize(frames) - 1;
  for (int64_t i = 0; i < copies * length; ++i) {
    const int64_t frame = length == 1 ? last / 2 : i % length * last / (length - 1);
    to = copy_in_colour(frames[frame], *recipe.source, to);
  }
  return tensor;
}

std::optional<Slot> slot_of(const engine::Signature& signature, int input) {
  const engine::Port& port = signature.inputs().at(input);
  std::optional<Recipe> recipe = recipe_of(signature, port);
  if (!recipe) recipe = plain_bytes(port);
  if (!recipe) return std::nullopt;
  const ir::Dim& batch = port.type.shape.front();
  return Slot{input, *recipe, recipe->has_axis('n') && batch.is_constant() ? batch.value() : 1};
}

std::vector<Slot> slots_for(const engine::Signature& signature, std::optional<int> input) {
  std::vector<Slot> slots;
  std::vector<std::string> others;
  for (int i = 0; i < std::ssize(signature.inputs()); ++i) {
    if (input.value_or(i) != i) continue;
    const engine::Port& port = signature.inputs()[i];
    if (const std::optional<Slot> slot = slot_of(signature, i)) {
      CONROD_CHECK(slot->recipe.clip || !slot->recipe.has_axis('t'),
                   "input {} leaves the length of its clips open\n"
                   "  give one when building, as in --preprocess clip=16",
                   in_quotes(port.name));
      slots.push_back(*slot);
    }
    others.push_back(fmt::format("{} {}", in_quotes(port.name), port));
  }
  CONROD_CHECK(!slots.empty(),
               "the model does not say how pictures become {}\n"
               "  build or run the ONNX model with --preprocess, as in --preprocess imagenet",
               others.empty() ? "an input: it has none" : join(others, " or "));
  return slots;
}

Sampling sampling_for(const std::vector<Slot>& slots) {
  const auto length = [](const Slot& slot) { return slot.recipe.clip.value_or(1); };
  const Slot& longest = *std::ranges::max_element(slots, {}, length);
  return {length(longest), longest.recipe.stride.value_or(length(longest)),
          longest.recipe.subsample};
}

}  // namespace conrod::tools
