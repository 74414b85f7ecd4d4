#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "tools/samples.h"

namespace conrod::tools {

/// Inputs for a model, which can be gone through many times. Files that are too large to keep
/// together are read anew each time.
class SampleSet {
 public:
  using Visit = FunctionRef<void(const std::string& name, const Data& inputs)>;

  /// None.
  SampleSet() = default;
  static SampleSet of(Data inputs);
  /// Fails, saying which, unless there are some and each fits the model.
  static SampleSet of(const engine::Signature& signature, std::vector<Data> samples);
  /// Arrays that hold many samples, along a first axis of their own or along the batch axis. A free
  /// batch is cut to the size that `tuned` gives it, or to 1.
  static SampleSet split(const engine::Signature& signature, const Data& stacked,
                         const std::vector<engine::Shapes>& tuned);
  /// A folder with a file for each sample, or one file, whose arrays are `split`.
  static SampleSet read(const engine::Signature& signature, const std::string& path,
                        const std::vector<engine::Shapes>& tuned);

  /// Whatever `walk` shows to its visitor, each time that it is called.
  static SampleSet walked_by(std::function<void(Visit)> walk) {
    SampleSet samples;
    samples.walk_ = std::move(walk);
    return samples;
  }
  static SampleSet streamed(std::function<SampleStream()> open);

  bool empty() const { return walk_ == nullptr; }
  /// Reports its progress as `stage`.
  void for_each(std::string_view stage, Visit visit) const;

 private:
  std::function<void(Visit)> walk_;
  /// 0 if it is not known.
  int64_t count_ = 0;
};

}  // namespace conrod::tools
