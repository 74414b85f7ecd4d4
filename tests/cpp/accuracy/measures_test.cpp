// Errors, agreements and calibration ranges, against values worked out by hand.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "tools/precision/histogram.h"
#include "tools/verify/agreement.h"

namespace conrod::tools {
namespace {

template <class T = float>
Tensor row(const std::vector<T>& values) {
  return Tensor::of({std::ssize(values)}, values);
}

TEST(Difference, IsTheLargerOfTwoNorms) {
  EXPECT_DOUBLE_EQ(difference(row({1, 1, 1, 2}), row({1, 1, 1, 1})).error, 1);
  EXPECT_DOUBLE_EQ(difference(row({5, 1, 1, 1}), row({4, 0, 0, 0})).error, 0.5);
  EXPECT_DOUBLE_EQ(difference(row({0.25, 0}), row({0, 0})).error, 0.25);
  EXPECT_NEAR(difference(row<double>({1e300, 2e300}), row<double>({2e300, 2e300})).error, 0.5,
              1e-9);
}

TEST(Difference, MeasuresSmallValuesApartOnlyAcrossAGap) {
  EXPECT_DOUBLE_EQ(difference(row({-1e9, 4, 3}), row({-1e9, 4, 0})).error, 0.75);
  EXPECT_DOUBLE_EQ(difference(row({-1e9, 0.5}), row({-1e9, 0.25})).error, 0.25);
  EXPECT_DOUBLE_EQ(difference(row({64, 16, 4, 2}), row({64, 16, 4, 1})).error, 1.0 / 64);
  EXPECT_DOUBLE_EQ(difference(row({64, 2}), row({64, 1})).error, 1.0 / 64);
}

TEST(Difference, HoldsNonFiniteValuesToTheirPlaces) {
  EXPECT_EQ(difference(row({NAN, INFINITY, 1}), row({NAN, INFINITY, 1})).error, 0);
  EXPECT_EQ(difference(row({NAN, 1}), row({1, 1})).error, INFINITY);
  EXPECT_EQ(difference(row({1, 1}), row({NAN, 1})).error, INFINITY);
  EXPECT_EQ(difference(row({-INFINITY}), row({INFINITY})).error, INFINITY);
  EXPECT_EQ(difference(row({1, 1}), row({1})).error, INFINITY);
}

TEST(Difference, CountsIndicesButMeasuresLevels) {
  constexpr int64_t kHuge = int64_t{1} << 60;
  EXPECT_DOUBLE_EQ(difference(row<int64_t>({kHuge, 7}), row<int64_t>({kHuge + 1, 7})).error, 0.5);
  EXPECT_DOUBLE_EQ(difference(row<uint8_t>({201, 199}), row<uint8_t>({200, 200})).error, 0.005);
  EXPECT_DOUBLE_EQ(difference(row<std::string>({"a", "b"}), row<std::string>({"a", "c"})).error,
                   0.5);
}

struct Detection {
  float left;
  float score;
  int64_t label;
};

Data detections(const std::vector<Detection>& list) {
  std::vector<float> boxes;
  std::vector<float> scores;
  std::vector<int64_t> labels;
  for (const auto& [left, score, label] : list) {
    boxes.insert(boxes.end(), {left, 0, left + 10, 10});
    scores.push_back(score);
    labels.push_back(label);
  }
  return {Tensor::of({std::ssize(list), 4}, boxes), row(scores), row(labels)};
}

void expect_detections(const std::vector<Detection>& actual, double error, int agreed, int total) {
  const auto found = compare_outputs(
      detections(actual), detections({{0, 0.75, 1}, {20, 0.75, 2}, {40, 0.5, 1}}), {true, {0.5}});
  for (const Comparison& output : found) EXPECT_LE(output.error, error);
  EXPECT_DOUBLE_EQ(std::ranges::max(found, {}, &Comparison::error).error, error);
  EXPECT_EQ(found[0].agreement.value().agreed, agreed);
  EXPECT_EQ(found[0].agreement.value().total, total);
}

TEST(Agreement, PairsDetectionsInAnyOrder) {
  expect_detections({{20, 0.75, 2}, {0, 0.75, 1}, {40, 0.5, 1}}, 0, 3, 3);
}

TEST(Agreement, ForgivesOnlyADetectionAtTheThreshold) {
  expect_detections({{0, 0.75, 1}, {20, 0.75, 2}}, 0, 2, 3);
  expect_detections({{0, 0.75, 1}, {40, 0.5, 1}}, 1.0 / 3, 2, 3);
  expect_detections({{0, 0.75, 1}, {20, 0.75, 3}, {40, 0.5, 1}}, 0.125, 2, 3);
  expect_detections({}, 1.0 / 3, 0, 3);
}

double error_of(const std::vector<Detection>& actual, const std::vector<Detection>& expected) {
  return largest_error(compare_outputs(detections(actual), detections(expected), {true}));
}

TEST(Agreement, MissesNoConfidentDetection) {
  EXPECT_DOUBLE_EQ(error_of({{0, 0.75, 1}}, {{0, 0.75, 1}, {20, 0.75, 1}}), 2.0 / 3);
  EXPECT_DOUBLE_EQ(error_of({{0, 0.75, 1}}, {{0, 0.75, 1}, {20, 0.125, 1}}), 0);
  EXPECT_DOUBLE_EQ(error_of({}, {{0, 0.75, 1}}), 1);
  std::vector<Detection> crowd;
  for (int i = 0; i < 100; ++i) crowd.push_back({20.0F * i, 0.75, 1});
  EXPECT_DOUBLE_EQ(error_of({crowd.begin() + 1, crowd.end()}, crowd), 2.0 / 3);
  // The last places of a list of fixed length may go to others with the same score.
  std::vector<Detection> tied = crowd;
  tied.back().left = 5000;
  EXPECT_DOUBLE_EQ(error_of(tied, crowd), 0);
}

TEST(Histogram, GivesTheSameRangeInWhateverOrderValuesCome) {
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): tests must repeat
  std::normal_distribution<float> normal;
  std::vector<float> values(400000);
  for (float& x : values) x = normal(random);
  values[7] = 100;
  Histogram at_once;
  at_once.add(values);
  std::ranges::sort(values, {}, [](float x) { return std::abs(x); });
  Histogram growing;
  for (size_t first = 0; first < values.size(); first += 1000)
    growing.add(std::span(values).subspan(first, 1000));

  EXPECT_EQ(at_once.range(Calibration::MinMax).high, 100);
  EXPECT_EQ(at_once.range(Calibration::MinMax).low, std::ranges::min(values));
  for (const Calibration method : {Calibration::Percentile, Calibration::Entropy}) {
    const engine::Range range = at_once.range(method);
    EXPECT_NEAR(range.high, 4.5, 1.5);
    EXPECT_NEAR(range.low, -4.2, 1);
    EXPECT_EQ(growing.range(method).high, range.high);
    EXPECT_EQ(growing.range(method).low, range.low);
  }
}

TEST(Histogram, KeepsAllOfAFlatOrDiscreteSpread) {
  for (const int distinct : {2, 17, 100000}) {
    std::vector<float> values = {NAN, INFINITY};
    for (int i = 0; i < 100000; ++i) values.push_back(3.0F * (i % distinct + 1) / distinct);
    Histogram histogram;
    histogram.add(values);
    for (const Calibration method :
         {Calibration::MinMax, Calibration::Percentile, Calibration::Entropy}) {
      EXPECT_EQ(histogram.range(method).low, 0);
      EXPECT_NEAR(histogram.range(method).high, 3, 0.01) << distinct;
    }
  }
}

}  // namespace
}  // namespace conrod::tools
