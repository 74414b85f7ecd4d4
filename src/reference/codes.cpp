// Quantised weights as the words of a CodedMatMul.
#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "reference/evaluate.h"
#include "reference/operations.h"

namespace conrod::reference {
namespace {

template <class Code>
std::optional<CodedWeights> encode_as(const QuantisedWeights& weights) {
  const Tensor codes = convert(weights.codes, dtype_of<Code>());
  const int64_t blocks = codes.shape()[0];
  const int64_t block = codes.shape()[1];
  const int64_t columns = codes.shape()[2];
  Code low = 0;
  Code high = 0;
  for (const Code code : codes.values<Code>()) {
    low = std::min(low, code);
    high = std::max(high, code);
  }
  ir::op::CodedMatMul op = {high - low < 16 ? 4 : 8};
  op.block = round_up(block, op.per_word());
  if (op.block != block && blocks > 1) return std::nullopt;

  const Tensor words = Tensor::zeros(DType::UInt32, {blocks * op.block_words(), columns});
  for (int64_t at = 0; at < blocks * columns; ++at) {
    const float zero = weights.zeros.data<float>()[at];
    const float raised = zero - static_cast<float>(low);
    if (static_cast<double>(raised) != static_cast<double>(zero) - low) return std::nullopt;
    uint32_t* header = words.data<uint32_t>() + op.header_row(at / columns * block) * columns;
    header[at % columns] = std::bit_cast<uint32_t>(weights.scales.data<float>()[at]);
    header[at % columns + columns] = std::bit_cast<uint32_t>(raised);
  }
  for (int64_t k = 0; k < blocks * block; ++k) {
    const Code* from = codes.data<Code>() + k * columns;
    uint32_t* to = words.data<uint32_t>() + op.code_row(k) * columns;
    const int64_t shift = k % op.per_word() * op.bits;
    for (int64_t n = 0; n < columns; ++n) to[n] |= static_cast<uint32_t>(from[n] - low) << shift;
  }
  return CodedWeights{op, words};
}

}  // namespace

std::optional<CodedWeights> encode(const QuantisedWeights& weights) {
  return is_unsigned(weights.codes.dtype()) ? encode_as<uint8_t>(weights)
                                            : encode_as<int8_t>(weights);
}

Tensor decode(const ir::op::CodedMatMul& op, const Tensor& words, int64_t depth) {
  const int64_t columns = words.shape()[1];
  const uint32_t mask = (1U << op.bits) - 1;
  Tensor weights(DType::Float32, {depth, columns});
  for (int64_t k = 0; k < depth; ++k) {
    const uint32_t* header = words.data<uint32_t>() + op.header_row(k) * columns;
    const uint32_t* codes = words.data<uint32_t>() + op.code_row(k) * columns;
    const int64_t shift = k % op.per_word() * op.bits;
    float* row = weights.data<float>() + k * columns;
    for (int64_t n = 0; n < columns; ++n) {
      const auto code = static_cast<float>(codes[n] >> shift & mask);
      row[n] = (code - std::bit_cast<float>(header[columns + n])) * std::bit_cast<float>(header[n]);
    }
  }
  return weights;
}

Tensor coded_matmul(const ir::op::CodedMatMul& op, const Tensor& x, const Tensor& words) {
  return convert(matmul(convert(x, DType::Float32), decode(op, words, x.shape().back())),
                 x.dtype());
}

}  // namespace conrod::reference
