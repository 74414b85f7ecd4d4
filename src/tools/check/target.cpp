#include "tools/check/target.h"

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include "base/error.h"
#include "base/text.h"

namespace conrod::tools {
namespace {

struct Series {
  int major_version;
  int last_minor;
};
constexpr std::array<Series, 5> kSeries = {{{7, 2}, {8, 6}, {9, 3}, {10, 16}, {11, 1}}};

struct Arrival {
  Target release;
  std::string_view operators;
};

constexpr auto kArrivals = std::to_array<Arrival>({
    {{7, 0},
     "Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization "
     "Cast Ceil Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh DepthToSpace "
     "DequantizeLinear Div Dropout Elu Equal Erf Exp Expand Flatten Floor GRU Gather Gemm "
     "GlobalAveragePool GlobalMaxPool Greater HardSigmoid Identity ImageScaler "
     "InstanceNormalization LRN LSTM LeakyRelu Less Log LogSoftmax Loop MatMul Max MaxPool Mean "
     "Min Mul Neg Not Or PRelu Pad ParametricSoftplus Pow QuantizeLinear RNN RandomUniform "
     "RandomUniformLike Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax "
     "ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize ScaledTanh "
     "Scan Selu Shape Sigmoid Sin Sinh Size Slice Softmax Softplus Softsign SpaceToDepth Split "
     "Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK Transpose Unsqueeze Upsample Where"},
    {{8, 0},
     "Celu CumSum EyeLike GatherElements GlobalLpPool GreaterOrEqual If LessOrEqual "
     "LpNormalization LpPool NonMaxSuppression ReverseSequence"},
    {{8, 2}, "Einsum GatherND HardSwish IsNaN Round Scatter ScatterElements ScatterND Sign"},
    {{8, 4}, "Shrink Xor"},
    {{8, 5},
     "GridSample MeanVarianceNormalization Mod NonZero OneHot RandomNormal RandomNormalLike "
     "RoiAlign Trilu"},
    {{8, 6}, "CastLike GroupNormalization IsInf LayerNormalization"},
    {{9, 2}, "Hardmax"},
    {{9, 3}, "Gelu Mish"},
    {{10, 1}, "DeformConv"},
    {{10, 4}, "BlackmanWindow HammingWindow HannWindow"},
    {{10, 5}, "STFT"},
    {{10, 14}, "Attention"},
    {{10, 15}, "RMSNormalization RotaryEmbedding TensorScatter"},
    {{10, 16}, "Swish"},
    // The parser looks for plugins from 7.1 on. The tables do not say when each was added.
    {{7, 1},
     "BatchedNMSDynamic_TRT BatchedNMS_TRT EfficientNMS_ONNX_TRT EfficientNMS_TRT "
     "InstanceNormalization_TRT ModulatedDeformConv2d MultiscaleDeformableAttnPlugin_TRT "
     "PyramidROIAlign_TRT ROIAlign_TRT"},
});

bool was_removed(const Target& target, std::string_view op_type) {
  return (op_type.starts_with("BatchedNMS") && target >= Target{11, 0}) ||
         (op_type == "EfficientNMS_ONNX_TRT" && target >= Target{11, 1});
}

std::map<std::string, Target, std::less<>> index_arrivals() {
  std::map<std::string, Target, std::less<>> index;
  for (const auto& [release, operators] : kArrivals) {
    std::istringstream words{std::string(operators)};
    for (std::string word; words >> word;) index.emplace(word, release);
  }
  return index;
}

}  // namespace

Target parse_target(std::string_view name) {
  for (const auto& [major_version, last_minor] : kSeries) {
    if (name == fmt::format("tensorrt-{}", major_version)) return {major_version, last_minor};
    for (Target target = {major_version, 0}; target.minor_version <= last_minor;
         ++target.minor_version) {
      // A patch release, such as 8.5.3, takes what its minor release takes.
      const std::string release = name_of(target);
      if (name.starts_with(release) && (name == release || name[release.size()] == '.') &&
          name.find_first_not_of("0123456789.", release.size()) == std::string_view::npos) {
        return target;
      }
    }
  }
  fail("{} is not a target\n  choose tensorrt-VERSION, such as tensorrt-8.5, from {}",
       in_quotes(name), join(kSeries, ", ", [](const Series& series) {
         return fmt::format("{0}.0 to {0}.{1}", series.major_version, series.last_minor);
       }));
}

std::string to_string(const Target& target) {
  return fmt::format("TensorRT {}.{}", target.major_version, target.minor_version);
}

std::string name_of(const Target& target) {
  return fmt::format("tensorrt-{}.{}", target.major_version, target.minor_version);
}

std::optional<Target> first_release_with(std::string_view op_type) {
  static const auto index = index_arrivals();
  const auto found = index.find(op_type);
  return found != index.end() ? std::optional(found->second) : std::nullopt;
}

bool has_operator(const Target& target, std::string_view op_type) {
  const std::optional<Target> first = first_release_with(op_type);
  return first && *first <= target && !was_removed(target, op_type);
}

int64_t newest_opset(const Target& target) {
  if (target < Target{8, 0}) return 11;
  if (target < Target{8, 4}) return 13;
  if (target < Target{9, 0}) return 17;
  return target < Target{9, 3} ? 19 : 24;
}

}  // namespace conrod::tools
