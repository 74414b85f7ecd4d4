// From trtexec's flags to an engine.
#include "base/error.h"
#include "base/file.h"
#include "base/system.h"
#include "engine/backends.h"
#include "engine/plugin.h"
#include "tools/tensorrt/cache_files.h"
#include "tools/tensorrt/caller.h"
#include "tools/tensorrt/sizes.h"
#include "trtexec_log.h"
#include "trtexec_steps.h"

namespace conrod::cli::trtexec {
namespace {

using Types = std::vector<std::optional<DType>>;

/// One float type for several tensors leaves the indices and masks among them alone.
void set_types(std::vector<trt::Terminal>& terminals, const std::vector<engine::Port>& ports,
               const Types& types, std::string_view role) {
  if (types.empty()) return;
  CONROD_CHECK(types.size() == 1 || types.size() == ports.size(),
               "--{0}IOFormats has {1} entries, and the model has {2} {0}s: {3}\n"
               "  give one for all, or one each",
               role, types.size(), ports.size(),
               join(ports, ", ", [](const engine::Port& port) { return in_quotes(port.name); }));
  for (size_t i = 0; i < ports.size(); ++i) {
    const std::optional<DType> own = ports[i].dtype();
    const std::optional<DType> asked = types[types.size() == 1 ? 0 : i];
    if (!asked) continue;
    if (types.size() < ports.size() && own && is_float(*asked) && !is_float(*own)) {
      note(fmt::format("the {} {} stays {}; give each {} a format of its own to change it", role,
                       in_quotes(ports[i].name), *own, role));
      continue;
    }
    if (own) trt::check_conversion(ports[i].name, *own, *asked);
    terminals[i].dtype = asked;
  }
}

engine::Imported read(const Request& request) {
  engine::Imported imported = engine::import_model(engine::read_model(request.onnx));
  trt::Interface interface = trt::interface_of(*imported.model);
  set_types(interface.inputs, imported.signature.inputs(), request.input_types, "input");
  set_types(interface.outputs, imported.signature.outputs(), request.output_types, "output");
  return trt::bound(std::move(imported), std::move(interface));
}

/// A missing end of a range is the nearest one that is given.
trt::Profile profile_from(const ShapeFlags& flags, const engine::Signature& signature) {
  const engine::Shapes min = resolve(flags.min, signature);
  const engine::Shapes opt = resolve(flags.opt, signature);
  const engine::Shapes max = resolve(flags.max, signature);
  trt::Profile profile;
  for (const engine::Port& port : signature.inputs()) {
    const std::string& name = port.name;
    const int given = min.count(name) + opt.count(name) + max.count(name);
    if (given == 0) continue;
    const Shape& middle = (opt.contains(name) ? opt : max.contains(name) ? max : min).at(name);
    const trt::Range& range = profile[name] = {min.contains(name) ? min.at(name) : middle, middle,
                                               max.contains(name) ? max.at(name) : middle};
    if (given == 3 || (min.empty() && max.empty())) continue;
    note(fmt::format("the profile of {} is filled in as min {}, opt {}, max {}", in_quotes(name),
                     join(range.min, "x"), join(range.opt, "x"), join(range.max, "x")));
  }
  return profile;
}

std::vector<trt::Profile> profiles_for(const Request& request, const engine::Imported& imported) {
  const engine::Shapes to_run = resolve(request.shapes, imported.signature);
  std::map<int, ShapeFlags> flags = request.profiles;
  flags.try_emplace(0);
  std::vector<trt::Profile> profiles;
  for (const auto& [index, each] : flags) {
    trt::Profile profile = profile_from(each, imported.signature);
    for (const auto& [name, shape] : to_run)
      profile.try_emplace(name, trt::Range{shape, shape, shape});
    profiles.push_back(trt::completed(profile, imported, std::max(request.batch, 1)));
    for (const auto& [name, range] : profiles.back()) {
      if (!range.is_guess) continue;
      note(fmt::format("no shape was given for the input {}, so it gets {}; --shapes sets another",
                       in_quotes(name), join(range.opt, "x")));
    }
  }
  return profiles;
}

/// The last pin that matches holds. So `*` goes before other wildcards, and those before whole
/// names, wherever they stand. A name that is given several types gets the widest.
std::vector<engine::Pin> pins_for(const Request& request) {
  std::vector<engine::Pin> pins;
  for (const auto& [layer, precision] : request.layer_precisions)
    pins.push_back({layer, precision});
  std::ranges::stable_sort(pins, {}, [](const engine::Pin& pin) {
    const bool is_half = pin.precision == "fp16" || pin.precision == "bf16";
    return std::tuple(pin.pattern != "*", pin.pattern.find('*') == std::string::npos,
                      pin.precision == "fp32", is_half);
  });
  return pins;
}

/// Nothing if there is to be no such file, or if the one that is there must be left alone.
std::optional<Cache::Entries> read_timings(const std::string& path) {
  if (path.empty()) return std::nullopt;
  auto timings = trt::read_timing_cache(file_exists(path) ? read_file(path) : Bytes());
  if (!timings) {
    note(in_quotes(path) + " is not Conrod's timing cache, so it is neither read nor replaced");
  }
  return timings;
}

engine::Engine build(const Request& request, Device device) {
  const double start = now();
  engine::Imported imported = read(request);
  inform("Finished parsing network model. Parse time: {:g}", now() - start);
  std::optional<Cache::Entries> timings = read_timings(request.timing_cache);
  trt::Config config = {
      .device = device,
      .precisions = request.precisions,
      .envelope = {profiles_for(request, imported)},
      .pins = pins_for(request),
      .timings = timings.value_or(Cache::Entries()),
      .optimisation_level = request.optimisation_level < 0 ? 3 : request.optimisation_level};
  if (!request.calibration_cache.empty()) {
    config.ranges = trt::read_calibration_cache(read_file(request.calibration_cache).view());
  }
  engine::Engine engine = trt::build(std::move(imported), std::move(config));
  inform("Engine built in {:g} sec.", now() - start);
  if (timings) {
    timings->merge(engine.backend().cache().kept());
    write_whole(request.timing_cache, trt::write_timing_cache(*timings));
  }
  return engine;
}

void check_types(const std::vector<engine::Port>& ports, const Types& types,
                 std::string_view role) {
  std::vector<trt::Terminal> asked(ports.size());
  set_types(asked, ports, types, role);
  for (size_t i = 0; i < ports.size(); ++i) {
    CONROD_CHECK(!asked[i].dtype || asked[i].dtype == ports[i].dtype(),
                 "the engine's {0} {1} is {2}, which --{0}IOFormats cannot change now\n"
                 "  give that flag when the engine is built",
                 role, in_quotes(ports[i].name), ports[i]);
  }
}

engine::Engine load(const Request& request, Device device) {
  const double start = now();
  const trt::Precisions& asked = request.precisions;
  if (!request.onnx.empty() || !request.profiles.empty() || !request.layer_precisions.empty() ||
      !request.calibration_cache.empty() || asked != trt::Precisions()) {
    note("the engine is built already, so the flags that steer a build have no effect");
  }
  engine::Engine engine = trt::load(read_file(request.load_engine), request.load_engine, device);
  check_types(engine.signature().inputs(), request.input_types, "input");
  check_types(engine.signature().outputs(), request.output_types, "output");
  inform("Engine loaded in {:g} sec.", now() - start);
  return engine;
}

void load_plugins(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (path.substr(path.rfind('/') + 1).starts_with("libnvinfer_plugin.so")) {
      note(in_quotes(path) +
           " is left out: TensorRT's common plugins are operators here, and docs/plugins.md says "
           "how to port any other");
    } else {
      engine::load_plugin(path);
    }
  }
}

}  // namespace

engine::Engine obtain_engine(const Request& request) {
  load_plugins(request.plugins);
  const std::optional<Device> asked = engine::parse_device(request.device);
  const Device device = asked ? *asked : trt::callers_device();
  engine::Engine engine =
      request.load_engine.empty() ? build(request, device) : load(request, device);
  inform("Selected Device: {} ({})", engine.backend().description(), device);
  inform("Precision: {}", engine.precision());
  if (!request.save_engine.empty()) engine.save(request.save_engine);
  return engine;
}

}  // namespace conrod::cli::trtexec
