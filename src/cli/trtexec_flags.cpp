#include "trtexec_flags.h"

#include <algorithm>

#include "base/error.h"
#include "base/report.h"
#include "base/text.h"
#include "engine/backends.h"
#include "tools/tensorrt/release.h"

namespace conrod::cli::trtexec {
namespace {

using Text = const std::string&;
using Apply = void (*)(Request& request, Text value);

struct Flag {
  /// With spaces between those that mean the same.
  std::string_view names;
  /// What stands for the value in the help. Empty for a switch.
  std::string_view value;
  /// What it does, or why it does nothing.
  std::string_view text;
  /// Null for a flag that is only noted.
  Apply apply = nullptr;
};

constexpr int kMost = 1'000'000'000;
constexpr std::string_view kAny = "...";

template <auto Member>
void set_text(Request& request, Text value) {
  request.*Member = value;
}

template <auto Member>
void switch_on(Request& request, Text /*value*/) {
  request.*Member = true;
}

template <auto Member, bool On = true>
void allow(Request& request, Text /*value*/) {
  request.precisions.*Member = On;
}

template <auto Member, int Least>
void set_count(Request& request, Text value) {
  request.*Member = parse_integer(value, Least, kMost);
}

template <auto Member>
void set_pause(Request& request, Text value) {
  request.pace.*Member = parse_number(value, 0, kMost);
}

template <class T>
void extend(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

template <auto Member>
void add_shapes(Request& request, Text value) {
  extend(request.profiles[request.open_profile].*Member, parse_shapes(value));
}

template <auto Member>
void add_files(Request& request, Text value) {
  extend(request.samples[request.open_sample].*Member, parse_pairs(value));
}

void set_device(Request& request, Text value) {
  const bool is_number = value.find_first_not_of("0123456789") == std::string::npos;
  request.device = is_number ? "cuda:" + value : value;
  engine::parse_device(request.device);
}

/// A layer with several outputs lists their types with + between.
void add_layer_precisions(Request& request, Text value) {
  for (const auto& [layer, types] : parse_pairs(value)) {
    for (const std::string& type : split(types, '+')) {
      parse_choice(
          type, {"fp32", "fp16", "bf16", "fp8", "int8", "int4", "int32", "int64", "uint8", "bool"});
      request.layer_precisions.emplace_back(layer, type);
    }
  }
}

void set_percentiles(Request& request, Text value) {
  request.percentiles.clear();
  for (Text part : split(value, ',')) request.percentiles.push_back(parse_number(part, 0, 100));
}

void refuse(Request& /*request*/, Text /*value*/) {}

// clang-format off
constexpr auto kFlags = std::to_array<Flag>({
  {"help h", "", "Print this", switch_on<&Request::help>},
  {"verbose", "", "Also log the build's stages and the plan", switch_on<&Request::verbose>},
  {"onnx", "FILE", "The model to build", set_text<&Request::onnx>},
  {"loadEngine", "FILE", "An engine that Conrod built", set_text<&Request::load_engine>},
  {"saveEngine", "FILE", "Where to write the engine", set_text<&Request::save_engine>},
  {"timingCacheFile", "FILE", "Tuning results to read and add to", set_text<&Request::timing_cache>},
  {"builderOptimizationLevel", "N", "0 times no kernels, and 4 or 5 time more than the default",
   set_count<&Request::optimisation_level, -1>},
  {"plugins staticPlugins dynamicPlugins plugin", "FILE", "A library of Conrod plugins; may be repeated",
   [](Request& r, Text v) { r.plugins.push_back(v); }},
  {"device", "N|cpu", "The GPU's number; by default the first, or else the CPU", set_device},

  {"minShapes", "NAME:1x3x8x8,...", "A profile's least shapes", add_shapes<&ShapeFlags::min>},
  {"optShapes", "NAME:1x3x8x8,...", "The shapes to tune for", add_shapes<&ShapeFlags::opt>},
  {"maxShapes", "NAME:1x3x8x8,...", "A profile's largest shapes", add_shapes<&ShapeFlags::max>},
  {"shapes", "NAME:1x3x8x8,...", "The shapes to run, and to tune for if there is no profile",
   [](Request& r, Text v) { extend(r.shapes, parse_shapes(v)); }},
  {"profile", "N", "Give the shape flags that follow to profile N", set_count<&Request::open_profile, 0>},
  {"useProfile", "N", "The profile to run", set_count<&Request::used_profile, 0>},
  {"batch", "N", "The size of a leading axis that is left open", set_count<&Request::batch, 0>},
  {"inputIOFormats", "fp16:chw,...", "The inputs' types: one for all, or one each",
   [](Request& r, Text v) { r.input_types = parse_formats(v); }},
  {"outputIOFormats", "fp16:chw,...", "The outputs' types: one for all, or one each",
   [](Request& r, Text v) { r.output_types = parse_formats(v); }},

  {"noTF32", "", "Keep to fp32, where the default is tf32", allow<&trt::Precisions::tf32, false>},
  {"fp16", "", "Allow fp16", allow<&trt::Precisions::fp16>},
  {"bf16", "", "Allow bf16", allow<&trt::Precisions::bf16>},
  {"int8", "", "Allow int8, given --calib or a quantised model", allow<&trt::Precisions::int8>},
  {"best", "", "Allow them all", allow<&trt::Precisions::best>},
  {"stronglyTyped", "", "Keep to the model's own types", allow<&trt::Precisions::strongly_typed>},
  {"calib", "FILE", "A calibration cache", set_text<&Request::calibration_cache>},
  {"layerPrecisions layerOutputTypes", "NODE:fp32,...", "Keep these nodes wider", add_layer_precisions},

  {"skipInference buildOnly", "", "Stop after the build", switch_on<&Request::skip_inference>},
  {"loadInputs", "NAME:FILE,...", "Raw elements; other inputs are made up", add_files<&Sample::inputs>},
  {"loadRefOutputs", "NAME:FILE,...", "Raw elements to compare with", add_files<&Sample::expected>},
  {"refPair", "N", "Give the two flags above, where they follow, to pair N", set_count<&Request::open_sample, 0>},
  {"accuracyAlgorithm", "l0|l1|l2|lInf|cos", "How to compare",
   [](Request& r, Text v) { r.accuracy.algorithm = parse_choice(v, {"l0", "l1", "l2", "lInf", "cos"}); }},
  {"accuracyThreshold", "X", "Fail if the loss is larger",
   [](Request& r, Text v) { r.accuracy.threshold = parse_number(v, 0, 1e300); }},
  {"atol", "X", "For l0; by default 1e-5", [](Request& r, Text v) { r.accuracy.atol = parse_number(v, 0, 1e300); }},
  {"rtol", "X", "For l0; by default 1e-5", [](Request& r, Text v) { r.accuracy.rtol = parse_number(v, 0, 1e300); }},

  {"iterations", "N", "Time at least this many runs; by default 10",
   [](Request& r, Text v) { r.pace.iterations = parse_integer(v, 0, kMost); }},
  {"duration", "S", "Time for at least this long; by default 3, and -1 is for ever",
   [](Request& r, Text v) { r.pace.seconds = parse_number(v, -1, kMost); }},
  {"warmUp", "MS", "Warm up for at least this long; by default 200", set_pause<&trt::Pace::warm_up_ms>},
  {"sleepTime", "MS", "Pause before the first run", set_pause<&trt::Pace::sleep_ms>},
  {"idleTime", "MS", "Pause after each run", set_pause<&trt::Pace::idle_ms>},
  {"streams infStreams", "N", "Runs side by side on a GPU",
   [](Request& r, Text v) { r.pace.streams = parse_integer(v, 1, 1024); }},
  {"noDataTransfers", "", "Time no copies to and from the GPU", [](Request& r, Text) { r.pace.transfers = false; }},
  {"includeDataTransfers", "", "Time them, as is the default before release 11",
   [](Request& r, Text) { r.pace.transfers = true; }},

  {"avgRuns", "N", "The runs in each line of the trace; by default 10", set_count<&Request::average_runs, 1>},
  {"percentile", "P,...", "By default 90,95,99", set_percentiles},
  {"dumpOutput", "", "Print the outputs", switch_on<&Request::dump_output>},
  {"dumpRawBindingsToFile", "", "Write each input and output to a file", switch_on<&Request::dump_raw>},
  {"dumpProfile", "", "Print each kernel's time", switch_on<&Request::dump_profile>},
  {"dumpLayerInfo", "", "Print the kernels", switch_on<&Request::dump_layers>},
  {"dumpOptimizationProfile", "", "Print the profiles", switch_on<&Request::dump_ranges>},
  {"profilingVerbosity", "detailed", "Describe each kernel, beyond its name",
   [](Request& r, Text v) {
     const auto level = parse_choice(v, {"layer_names_only", "detailed", "none", "default", "verbose"});
     r.detailed_layers = level == "detailed" || level == "verbose";
   }},
  {"exportOutput", "FILE", "Write the outputs as JSON", set_text<&Request::export_output>},
  {"exportTimes", "FILE", "Write each run's times as JSON", set_text<&Request::export_times>},
  {"exportProfile", "FILE", "Write each kernel's time as JSON", set_text<&Request::export_profile>},
  {"exportLayerInfo", "FILE", "Write the kernels as JSON", set_text<&Request::export_layers>},

  {"explicitBatch maxBatch", kAny, "the batch is an axis like any other"},
  {"explicitPrecision precisionConstraints strictTypes", kAny, "a model's Q/DQ nodes and --layerPrecisions always hold"},
  {"fp8 int4", kAny, "these types are used only where the model has them"},
  {"calibProfile minShapesCalib optShapesCalib maxShapesCalib", kAny, "the scales come from --calib"},
  {"workspace memPoolSize allocationStrategy persistentCacheRatio l2LimitForTiling allowWeightStreaming weightStreamingBudget",
   kAny, "Conrod plans its own memory"},
  {"minTiming avgTiming heuristic tacticSources tilingOptimizationLevel maxTactics preview "
   "sparsity maxAuxStreams directIO decomposableAttentions pluginInstanceNorm noBuilderCache noCompilationCache "
   "errorOnTimingCacheMiss runtimeCacheFile setBuildRoute tuneBuildRoutes tuneBuildRouteFile tuningSearch "
   "tuningCacheFile tuningTimeOut", kAny, "Conrod chooses and caches its own kernels"},
  {"versionCompatible vc hardwareCompatibilityLevel runtimePlatform excludeLeanRuntime useRuntime leanDLLPath "
   "tempdir tempfileControls asyncFileReader", kAny, "every engine loads on any device and in later releases"},
  {"refit stripWeights stripAllWeights weightless dumpRefit", kAny, "an engine keeps its weights, and cannot be refitted"},
  {"setPluginsToSerialize ignoreParsedPluginLibs enablePluginOverride", kAny, "give --plugins whenever the engine loads"},
  {"useDLACore allowGPUFallback layerDeviceTypes reportCapabilityDLA adjustForDLA uint8AsymmetricQuantizationDLA",
   kAny, "Conrod does not use the DLA"},
  {"useCudaGraph noCudaGraph", kAny, "every run on a GPU is a CUDA graph"},
  {"useSpinWait noSpinWait threads useManagedMemory exposeDMA", kAny, "runs are timed in one way"},
  {"separateProfileRun", kAny, "the profile is always a run of its own"},
  {"nvtxMode monitorMemory timeDeserialize timeRefit", kAny, "Conrod reports no more than it does without it"},

  {"deploy model output uff uffInput uffNHWC", kAny, "Caffe and UFF models cannot be read: convert the model to ONNX", refuse},
  {"safe restricted consistency buildDLAStandalone", kAny, "Conrod has no safety-certified or DLA runtime: leave it out", refuse},
  {"markDebug saveDebugTensors markUnfusedTensorsAsDebugTensors saveAllDebugTensors", kAny,
   "there are no debug tensors: expose them with conrod edit, or run conrod verify", refuse},
  {"getPlanVersionOnly", kAny, "an engine has no TensorRT version: see conrod inspect", refuse},
  {"dryRun continue saveAllEngines", kAny, "there is no search over build routes: leave it out", refuse},
});
// clang-format on

/// The argument's name, without dashes or value.
std::string name_in(const std::string& argument) {
  if (argument == "-h") return "h";
  return argument.starts_with("--") ? argument.substr(2, argument.find('=') - 2) : "";
}

const Flag* find_flag(const std::string& argument) {
  const std::string name = name_in(argument);
  const auto* found = std::ranges::find_if(kFlags, [&](const Flag& flag) {
    return std::ranges::count(split(flag.names, ' '), name) > 0;
  });
  return found != kFlags.end() ? found : nullptr;
}

void apply(const Flag& flag, const std::string& argument, Request& request) {
  const std::string name = "--" + name_in(argument);
  if (flag.apply == nullptr) return note(fmt::format("{} has no effect: {}", name, flag.text));
  CONROD_CHECK(flag.apply != refuse, "{} is not available\n  {}", name, flag.text);
  const size_t sign = argument.find('=');
  const std::string value = sign == std::string::npos ? "" : argument.substr(sign + 1);
  // trtexec turns a switch on whatever its value, which is a trap where that says "off".
  const bool says_on = value.empty() || value == "1" || value == "true" || value == "True";
  CONROD_CHECK(!flag.value.empty() || says_on, "{} takes no value\n  leave it out to turn it off",
               name);
  CONROD_CHECK(flag.value.empty() || !value.empty(), "{0} needs a value\n  write {0}={1}", name,
               flag.value);
  try {
    flag.apply(request, value);
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
}

void check_together(const Request& request) {
  CONROD_CHECK(!request.onnx.empty() || !request.load_engine.empty(),
               "Model missing or format not recognized\n  give --onnx=FILE or --loadEngine=FILE");
  const bool compares = std::ranges::any_of(
      request.samples, [](const auto& sample) { return !sample.second.expected.empty(); });
  CONROD_CHECK(compares == request.accuracy.threshold.has_value(),
               "--loadRefOutputs and --accuracyThreshold need each other\n  give both");
  CONROD_CHECK(!compares || !request.skip_inference,
               "--loadRefOutputs needs a run\n  leave out --skipInference");
  CONROD_CHECK(request.profiles.empty() ||
                   request.profiles.rbegin()->first + 1 == std::ssize(request.profiles),
               "a profile before --profile={} has no shapes\n  number them from 0",
               request.profiles.rbegin()->first);
}

std::string spelt_out(const Flag& flag) {
  constexpr int kInALine = 3;
  std::string text;
  for (int count = 0; Text name : split(flag.names, ' ')) {
    if (count > 0) text += count % kInALine == 0 ? ",\n  " : ", ";
    text += (name == "h" ? "-" : "--") + name;
    ++count;
  }
  return text;
}

}  // namespace

std::vector<std::string> unknown_flags(const std::vector<std::string>& arguments) {
  std::vector<std::string> unknown = arguments;
  std::erase_if(unknown, [](Text argument) { return find_flag(argument) != nullptr; });
  return unknown;
}

Request parse_flags(const std::vector<std::string>& arguments) {
  Request request = {.help = arguments.empty()};
  request.pace.transfers = std::stoi(trt::release()) < 11;
  for (const std::string& argument : arguments) apply(*find_flag(argument), argument, request);
  if (!request.help) check_together(request);
  return request;
}

std::string help() {
  std::string acting =
      "Conrod's stand-in for TensorRT's trtexec.\n\nUsage: conrod trtexec "
      "--onnx=FILE|--loadEngine=FILE [FLAGS]\n\n";
  std::string noted = "\nAccepted, with no effect:\n";
  std::string refused = "\nRefused:\n";
  for (const Flag& flag : kFlags) {
    if (flag.apply == nullptr || flag.apply == refuse) {
      (flag.apply == nullptr ? noted : refused) +=
          fmt::format("  {}\n      {}\n", spelt_out(flag), flag.text);
    } else {
      const std::string value = flag.value.empty() ? "" : fmt::format("={}", flag.value);
      acting += fmt::format("  {:<38} {}\n", spelt_out(flag) + value, flag.text);
    }
  }
  return acting + noted + refused;
}

}  // namespace conrod::cli::trtexec
