#include "plan/backend.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/error.h"
#include "base/system.h"
#include "reference/evaluate.h"

namespace conrod::plan {
namespace {

Tensor floats_on_host(Queue& queue, const Tensor& tensor) {
  const Tensor host(tensor.dtype(), tensor.shape());
  queue.copy(tensor, host);
  return reference::convert(host, DType::Float32);
}

}  // namespace

void Queue::issue(const Call& call) {
  try {
    call.launch->run(call.arguments, *this);
  } catch (const Error& error) {
    if (call.origins == nullptr) throw;
    ir::fail_at(*call.origins, error.what());
  }
}

double Queue::time(const Call& call) {
  constexpr int kMostRuns = 10;
  constexpr double kBudget = 0.05;
  double best = INFINITY;
  const double deadline = now() + kBudget;
  for (int run = 0; run < kMostRuns && (run == 0 || now() < deadline); ++run) {
    const double start = now();
    issue(call);
    wait();
    best = std::min(best, now() - start);
  }
  return best;
}

void Queue::fill_randomly(const Tensor& tensor, uint32_t seed) {
  const Tensor values = Tensor::zeros(DType::Float32, tensor.shape());
  if (is_float(tensor.dtype())) {
    std::minstd_rand random(seed + 1);
    for (float& value : values.values<float>()) value = static_cast<float>(random()) * 0x1p-30F - 1;
  }
  copy(reference::convert(values, tensor.dtype()), tensor);
}

double Queue::relative_error(const Tensor& actual, const Tensor& expected) {
  const Tensor a = floats_on_host(*this, actual);
  const Tensor b = floats_on_host(*this, expected);
  double difference = 0;
  double norm = 0;
  for (int64_t i = 0; i < a.count(); ++i) {
    const double x = a.data<float>()[i];
    const double y = b.data<float>()[i];
    if (!std::isfinite(x) && !std::isfinite(y)) continue;
    difference += (x - y) * (x - y);
    norm += y * y;
  }
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

}  // namespace conrod::plan
