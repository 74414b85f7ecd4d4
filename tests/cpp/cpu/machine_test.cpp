#include "cpu/machine.h"

#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "base/system.h"

namespace conrod::cpu {
namespace {

using ir::Fn;

class CpuIsaCap : public testing::Test {
 protected:
  static void cap(const std::string& name) { setenv("CONROD_CPU_ISA", name.c_str(), 1); }
  void TearDown() override { cap(before_); }

 private:
  std::string before_ = environment("CONROD_CPU_ISA").value_or("");
};

TEST_F(CpuIsaCap, ChoosesEachLevelThatTheProcessorHas) {
  for (const simd::Isa isa : available_isas()) {
    cap(name_of(isa));
    EXPECT_EQ(chosen_isa(), isa);
  }
  cap("amx");
  EXPECT_EQ(chosen_isa(), available_isas().back());
}

TEST_F(CpuIsaCap, ListsTheLevelsForAnUnknownName) {
  cap("sse9");
  EXPECT_THAT(chosen_isa, testing::ThrowsMessage<Error>(testing::HasSubstr("portable, avx2")));
}

struct Accuracy {
  Fn fn;
  double (*exact)(double);
  /// The error allowed: in units of the last place, plus a share of the argument.
  double ulps;
  double floor;
};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double gelu(double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }
double gelu_tanh(double x) { return x * sigmoid(std::sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)); }

std::vector<float> arguments() {
  std::vector<float> all = {0,      -0.F,  INFINITY, -INFINITY, NAN,   3e38F,
                            -3e38F, 88.7F, -103,     1,         1e-42F};
  double x = 1e-30;
  while (x < 1e6) {
    x *= x < 1e-2 ? 1.5 : 1.001;
    all.insert(all.end(), {static_cast<float>(x), static_cast<float>(-x)});
  }
  return all;
}

TEST(CpuMath, IsRightToAFewUnitsInTheLastPlace) {
  const std::vector<float> x = arguments();
  std::vector<float> y(x.size());
  for (const simd::Isa isa : available_isas()) {
    for (const Accuracy& test : {Accuracy{Fn::Exp, std::exp, 3, 0},
                                 {Fn::Tanh, std::tanh, 3, 0},
                                 {Fn::Erf, std::erf, 3, 0},
                                 {Fn::Log, std::log, 4, 0},
                                 {Fn::Sin, std::sin, 4, 1e-13},
                                 {Fn::Cos, std::cos, 4, 1e-13},
                                 {Fn::Softplus, softplus, 4, 0},
                                 {Fn::Sigmoid, sigmoid, 4, 1e-40},
                                 {Fn::Gelu, gelu, 4, 3e-8},
                                 {Fn::GeluTanh, gelu_tanh, 4, 3e-8}}) {
      const simd::Strip in = {x.data()};
      simd::map_kernels(isa)->find(test.fn)(&in, y.data(), 0, 1, std::ssize(x));
      for (size_t i = 0; i < x.size(); ++i) {
        const double exact = test.exact(x[i]);
        const auto rounded = static_cast<float>(exact);
        if (test.fn == Fn::Sin && x[i] == 0) {
          EXPECT_EQ(std::signbit(y[i]), std::signbit(x[i]));
        }
        if (y[i] == rounded || (std::isnan(y[i]) && std::isnan(exact))) continue;
        const double ulp = std::nextafter(std::abs(rounded), INFINITY) - std::abs(rounded);
        ASSERT_LE(std::abs(y[i] - exact), test.ulps * ulp + test.floor * std::abs(x[i]))
            << to_string(test.fn) << " of " << x[i] << " on " << name_of(isa);
      }
    }
  }
}

TEST(ThreadPoolShares, HandOutEachIndexOnce) {
  ThreadPool pool(4);
  for (const int64_t count : {0, 1, 3, 4, 1000}) {
    std::vector<std::atomic<int>> visits(count);
    pool.share(count, false, [&](ThreadPool::Claims& claims) {
      while (const auto index = claims.next()) ++visits[*index];
    });
    for (const auto& visited : visits) ASSERT_EQ(visited, 1);
  }
}

}  // namespace
}  // namespace conrod::cpu
