#include "tools/sample_set.h"

#include <algorithm>

#include "base/error.h"
#include "base/folder.h"
#include "base/report.h"
#include "tools/sample_files.h"

namespace conrod::tools {
namespace {

using engine::Shapes;
using engine::Signature;

Tensor rows_of(const Tensor& tensor, int64_t first, int64_t count, bool keep_axis) {
  Shape shape = tensor.shape();
  const int64_t row_bytes = tensor.byte_size() / shape[0];
  shape[0] = count;
  if (!keep_axis) shape.erase(shape.begin());
  return {tensor.dtype(), shape, tensor.data<char>() + first * row_bytes, tensor.owner()};
}

/// Whether every input is a tensor with `extra` more axes than its port, and all are equally long.
bool is_stack(const Signature& signature, const Data& inputs, int extra) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&inputs[i]);
    const ir::Type& type = signature.inputs().at(i).type;
    if (tensor == nullptr || !type.is_tensor() || tensor->rank() != type.rank() + extra ||
        tensor->rank() == 0 || tensor->shape()[0] != std::get<Tensor>(inputs[0]).shape()[0]) {
      return false;
    }
  }
  return !inputs.empty();
}

/// 0 if the inputs have no batch axis in common.
int64_t batch_size(const Signature& signature, const Shapes& tuned) {
  const ir::Dim& batch = signature.inputs().front().type.shape[0];
  const auto shares_it = [&](const engine::Port& port) { return port.type.shape[0] == batch; };
  return std::ranges::all_of(signature.inputs(), shares_it) ? batch.evaluate(signature.guess(tuned))
                                                            : 0;
}

int64_t bytes_of(const Data& data) {
  int64_t bytes = 0;
  for (const Datum& datum : data) {
    if (const auto* tensor = std::get_if<Tensor>(&datum)) bytes += tensor->byte_size();
  }
  return bytes;
}

Shapes first_of(const std::vector<Shapes>& sets) { return sets.empty() ? Shapes() : sets.front(); }

}  // namespace

SampleSet SampleSet::of(Data inputs) {
  SampleSet set;
  set.count_ = 1;
  set.walk_ = [inputs = std::move(inputs)](Visit visit) { visit("sample 1", inputs); };
  return set;
}

SampleSet SampleSet::of(const Signature& signature, std::vector<Data> samples) {
  CONROD_CHECK(!samples.empty(), "there are no samples\n  give at least one");
  for (size_t i = 0; i < samples.size(); ++i) {
    try {
      signature.check(samples[i]);
    } catch (const Error& error) {
      fail("sample {}: {}", i + 1, error.what());
    }
  }
  SampleSet set;
  set.count_ = std::ssize(samples);
  set.walk_ = [samples = std::move(samples)](Visit visit) {
    for (size_t i = 0; i < samples.size(); ++i) visit(fmt::format("sample {}", i + 1), samples[i]);
  };
  return set;
}

SampleSet SampleSet::split(const Signature& signature, const Data& stacked,
                           const std::vector<Shapes>& tuned) {
  const bool batched = is_stack(signature, stacked, 0);
  const int64_t size = batched                           ? batch_size(signature, first_of(tuned))
                       : is_stack(signature, stacked, 1) ? 1
                                                         : 0;
  if (size == 0) return of(signature, {stacked});
  std::vector<Data> samples;
  const int64_t length = std::get<Tensor>(stacked[0]).shape()[0];
  for (int64_t first = 0; first < length; first += size) {
    Data& sample = samples.emplace_back();
    for (const Datum& input : stacked) {
      sample.emplace_back(
          rows_of(std::get<Tensor>(input), first, std::min(size, length - first), batched));
    }
  }
  return of(signature, std::move(samples));
}

SampleSet SampleSet::read(const Signature& signature, const std::string& path,
                          const std::vector<Shapes>& tuned) {
  if (!is_folder(path) && (path.ends_with(".npz") || path.ends_with(".npy"))) {
    Data stacked(signature.inputs().size());
    read_tensors(signature, {.path = path}, {}, first_of(tuned), stacked);
    try {
      return split(signature, stacked, tuned);
    } catch (const Error& error) {
      fail("cannot use {}: {}", in_quotes(path), error.what());
    }
  }
  return streamed([signature, path, shapes = first_of(tuned)] {
    return SampleStream(signature, {path}, {}, shapes);
  });
}

SampleSet SampleSet::streamed(std::function<SampleStream()> open) {
  SampleSet set;
  set.walk_ = [open = std::move(open), all = std::make_shared<std::vector<Sample>>()](Visit visit) {
    constexpr int64_t kMostBytesKept = int64_t{512} << 20;
    for (const Sample& sample : *all) visit(sample.name, sample.inputs);
    if (!all->empty()) return;
    std::vector<Sample> kept;
    int64_t bytes = 0;
    SampleStream stream = open();
    while (const std::optional<Sample> sample = stream.next()) {
      kept.push_back({in_quotes(sample->name), sample->inputs});
      visit(kept.back().name, sample->inputs);
      bytes += bytes_of(sample->inputs);
      if (bytes > kMostBytesKept) kept.clear();
    }
    *all = std::move(kept);
  };
  return set;
}

void SampleSet::for_each(std::string_view stage, Visit visit) const {
  int64_t done = 0;
  walk_([&](const std::string& name, const Data& inputs) {
    progress(stage, done++, count_);
    visit(name, inputs);
  });
}

}  // namespace conrod::tools
