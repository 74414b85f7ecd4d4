// What trtexec does with an engine.
#include <cmath>

#include "base/error.h"
#include "base/file.h"
#include "reference/evaluate.h"
#include "tools/seeded.h"
#include "tools/tensorrt/bindings.h"
#include "tools/tensorrt/sizes.h"
#include "trtexec_log.h"
#include "trtexec_steps.h"

namespace conrod::cli::trtexec {
namespace {

/// `--batch` for each leading axis that the model leaves open. A build has made its own use of it.
ir::Binding batch_sizes(const engine::Engine& engine, const Request& request) {
  ir::Binding sizes;
  if (request.batch == 0 || request.load_engine.empty()) return sizes;
  for (const engine::Port& port : engine.signature().inputs()) {
    const std::string* symbol = port.type.rank() > 0 ? port.type.shape[0].symbol_name() : nullptr;
    if (symbol != nullptr) sizes[*symbol] = request.batch;
  }
  return sizes;
}

/// `--shapes`, and for the other inputs the profile's, with the axes that they share kept equal.
trt::Corner shapes_to_run(const engine::Engine& engine, const Request& request,
                          const std::set<std::string>& sizers) {
  const engine::Signature& signature = engine.signature();
  const int64_t count = std::ssize(trt::envelope_of(engine.choices()).profiles);
  CONROD_CHECK(request.used_profile < count, "--useProfile is {}, but the profiles are 0 to {}",
               request.used_profile, count - 1);
  trt::Profile given;
  for (const auto& [name, shape] : resolve(request.shapes, signature)) {
    given[name] = {shape, shape, shape};
  }
  trt::check_profile(given, signature, sizers);
  trt::Corner corner = trt::corner_of(given, &trt::Range::opt, sizers);
  if (given.size() == signature.inputs().size()) return corner;

  trt::Corner usual =
      trt::corner_of(trt::whole_profile(engine, request.used_profile), &trt::Range::opt, sizers);
  ir::Binding binding = signature.bind(corner.shapes);
  binding.merge(batch_sizes(engine, request));
  binding.merge(signature.bind(usual.shapes));
  for (const engine::Port& port : signature.inputs()) {
    if (port.type.is_tensor()) usual.shapes[port.name] = ir::evaluate(port.type.shape, binding);
  }
  corner.shapes.merge(usual.shapes);
  corner.values.merge(usual.values);
  return corner;
}

/// A file of raw elements, with the type and shape of `like`.
Tensor read_raw(const std::string& path, const std::string& name, const Datum& like) {
  const auto* model = std::get_if<Tensor>(&like);
  CONROD_CHECK(model != nullptr && model->dtype() != DType::String,
               "{} is not a tensor of numbers, so a raw file cannot hold it\n  use conrod run",
               in_quotes(name));
  const Bytes content = read_file(path);
  CONROD_CHECK(content.size() == model->byte_size(),
               "{} holds {} bytes, but {} is {}, which takes {}\n"
               "  write the elements alone, in that type, as numpy's tofile does",
               in_quotes(path), content.size(), in_quotes(name), *model, model->byte_size());
  const Tensor tensor(model->dtype(), model->shape());
  std::ranges::copy(content.view(), tensor.data<char>());
  return tensor;
}

Data with_files(Data inputs, const ByName<std::string>& files, const engine::Signature& signature) {
  for (const auto& [name, path] : resolve(files, signature)) {
    Datum& input = inputs[signature.input_index(name)];
    input = read_raw(path, name, input);
  }
  return inputs;
}

double loss_of(const Tensor& actual, const Tensor& expected, const Accuracy& accuracy) {
  const Tensor a = reference::convert(actual, DType::Float64);
  const Tensor e = reference::convert(expected, DType::Float64);
  std::map<std::string, double> sums;
  double& outside = sums["l0"];
  double& absolute = sums["l1"];
  double& squared = sums["l2"];
  double largest = 0;
  double dot = 0;
  double a_norm = 0;
  double e_norm = 0;
  for (int64_t i = 0; i < a.count(); ++i) {
    const double x = a.data<double>()[i];
    const double y = e.data<double>()[i];
    if (!std::isfinite(x) || !std::isfinite(y)) {
      if (x == y || (std::isnan(x) && std::isnan(y))) continue;
      if (accuracy.algorithm != "l0") return INFINITY;
      ++outside;
      continue;
    }
    const double error = std::abs(x - y);
    outside += error > accuracy.atol + accuracy.rtol * std::abs(y) ? 1 : 0;
    absolute += error;
    squared += error * error;
    largest = std::max(largest, error);
    dot += x * y;
    a_norm += x * x;
    e_norm += y * y;
  }
  if (largest == 0 && outside == 0) return 0;
  if (accuracy.algorithm == "lInf") return largest;
  if (accuracy.algorithm == "cos") return dot == 0 ? 1 : 1 - dot / std::sqrt(a_norm * e_norm);
  return sums.at(accuracy.algorithm) / static_cast<double>(a.count());
}

void compare(const engine::Engine& engine, const Data& made_up, const Request& request) {
  const engine::Signature& signature = engine.signature();
  const Accuracy& accuracy = request.accuracy;
  std::vector<std::string> failed;
  for (const auto& [pair, sample] : request.samples) {
    if (sample.expected.empty()) continue;
    const Data outputs = engine.run(with_files(made_up, sample.inputs, signature));
    for (const auto& [name, path] : resolve(sample.expected, signature, /*outputs=*/true)) {
      const Datum& output = outputs[signature.output_index(name)];
      const Tensor expected = read_raw(path, name, output);
      const double loss = loss_of(std::get<Tensor>(output), expected, accuracy);
      inform("Accuracy loss ({}) of {} in pair {}: {:g}", accuracy.algorithm, printable(name), pair,
             loss);
      if (!(loss <= *accuracy.threshold)) failed.push_back(in_quotes(path));
    }
  }
  CONROD_CHECK(failed.empty(),
               "the outputs differ from {} by more than {:g}\n"
               "  conrod verify names the first node that goes wrong",
               join(failed, ", "), accuracy.threshold.value_or(0));
}

void write_raw(const std::vector<trt::NamedTensor>& tensors, std::string_view role) {
  std::set<std::string> written;
  for (auto [name, tensor] : tensors) {
    if (tensor.dtype() == DType::String) continue;
    const auto is_unsafe = [](unsigned char letter) {
      return std::isalnum(letter) == 0 && letter != '-' && letter != '.';
    };
    std::ranges::replace_if(name, is_unsafe, '_');
    while (!written.insert(name).second) name += '_';
    const std::string sizes =
        join(tensor.shape(), "", [](int64_t size) { return fmt::format(".{}", size); });
    const std::string path =
        fmt::format("{}.{}{}.{}.raw", name, role, sizes, format_name(tensor.dtype()));
    write_whole(path, tensor.bytes());
    inform("Wrote {}", path);
  }
}

void report_outputs(const engine::Engine& engine, const Data& inputs, const Request& request) {
  if (!request.dump_output && !request.dump_raw && request.export_output.empty()) return;
  const auto outputs = trt::named_tensors(engine.signature().outputs(), engine.run(inputs));
  if (request.dump_output) log_outputs(outputs);
  if (!request.export_output.empty())
    write_whole(request.export_output, trt::outputs_json(outputs));
  if (!request.dump_raw) return;
  write_raw(trt::named_tensors(engine.signature().inputs(), inputs), "input");
  write_raw(outputs, "output");
}

void report_profile(const engine::Engine& engine, const Data& inputs, const Request& request) {
  if (!request.dump_profile && request.export_profile.empty()) return;
  const auto layers = trt::profile_layers(engine, inputs, request.pace.iterations);
  if (request.dump_profile) log_profile(layers);
  if (!request.export_profile.empty())
    write_whole(request.export_profile, trt::profile_json(layers));
}

}  // namespace

void run_engine(const engine::Engine& engine, const Request& request) {
  const engine::Signature& signature = engine.signature();
  const std::set<std::string> sizers = trt::shape_tensors(engine);
  const trt::Corner corner = shapes_to_run(engine, request, sizers);
  if (request.batch > 1 && std::ranges::none_of(corner.shapes, [&](const auto& entry) {
        return !entry.second.empty() && entry.second.front() == request.batch;
      })) {
    note("--batch has no effect: the model or the shapes fix the batch");
  }
  Data made_up = tools::seeded_inputs(signature, corner.shapes);
  for (const auto& [name, values] : corner.values) {
    const int index = signature.input_index(name);
    made_up[index] = trt::shape_tensor(signature.inputs()[index], values);
  }
  const Sample first = request.samples.empty() ? Sample() : request.samples.begin()->second;
  const Data inputs = with_files(made_up, first.inputs, signature);
  for (const auto& [name, tensor] : trt::named_tensors(signature.inputs(), inputs)) {
    inform("Input binding for {} with dimensions {} is created.", printable(name),
           trt::dimensions_of(tensor));
  }

  inform("Starting inference");
  const trt::Trace trace = trt::trace_runs(engine, inputs, sizers, request.pace);
  log_trace(trace, request);
  if (engine.backend().device().is_cpu())
    inform("This ran on the CPU, whose time stands as the GPU's above.");
  if (!request.export_times.empty()) write_whole(request.export_times, trt::times_json(trace.runs));
  report_outputs(engine, inputs, request);
  report_profile(engine, inputs, request);
  compare(engine, made_up, request);
}

}  // namespace conrod::cli::trtexec
