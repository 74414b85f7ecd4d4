// trtexec's command line, from release 7.2 to 11.
#pragma once

#include "tools/tensorrt/build.h"
#include "tools/tensorrt/timing.h"
#include "trtexec_values.h"

namespace conrod::cli::trtexec {

namespace trt = tools::tensorrt;

struct ShapeFlags {
  ByName<Shape> min;
  ByName<Shape> opt;
  ByName<Shape> max;
};

/// Files of inputs, and of the outputs that they should give.
struct Sample {
  ByName<std::string> inputs;
  ByName<std::string> expected;
};

struct Accuracy {
  std::string algorithm = "l0";
  std::optional<double> threshold;
  double atol = 1e-5;
  double rtol = 1e-5;
};

struct Request {
  bool help = false;
  bool verbose = false;
  std::string onnx;
  std::string load_engine;
  std::string save_engine;
  std::string timing_cache;
  std::vector<std::string> plugins;
  std::string device = "auto";

  trt::Precisions precisions;
  int optimisation_level = 3;
  std::string calibration_cache;
  ByName<std::string> layer_precisions;
  std::vector<std::optional<DType>> input_types;
  std::vector<std::optional<DType>> output_types;

  std::map<int, ShapeFlags> profiles;
  /// The one that the shape flags are filling, and the one to run.
  int open_profile = 0;
  int used_profile = 0;
  ByName<Shape> shapes;
  /// 0 if it is not given.
  int batch = 0;

  bool skip_inference = false;
  std::map<int, Sample> samples;
  int open_sample = 0;
  Accuracy accuracy;
  trt::Pace pace;

  int average_runs = 10;
  std::vector<double> percentiles = {90, 95, 99};
  bool detailed_layers = false;
  bool dump_output = false;
  bool dump_raw = false;
  bool dump_profile = false;
  bool dump_layers = false;
  bool dump_ranges = false;
  std::string export_output;
  std::string export_times;
  std::string export_profile;
  std::string export_layers;
};

/// The arguments that are no flag of trtexec's.
std::vector<std::string> unknown_flags(const std::vector<std::string>& arguments);

/// Notes each flag that has no meaning here. Fails for one that cannot be honoured, if passing over
/// it would change the results.
Request parse_flags(const std::vector<std::string>& arguments);

std::string help();

}  // namespace conrod::cli::trtexec
