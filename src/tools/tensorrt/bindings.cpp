#include "tools/tensorrt/bindings.h"

#include "base/error.h"
#include "tools/tensorrt/build.h"
#include "tools/tensorrt/sizes.h"

namespace conrod::tools::tensorrt {
namespace {

using engine::Port;

std::optional<Shape> shape_of(const ir::Type& type, const ir::Binding& binding = {}) {
  return type.is_tensor() ? std::optional(known_sizes(type.shape, binding)) : std::nullopt;
}

Extent extent_of(const ir::Type& type, const ir::Binding& binding) {
  Extent extent = {shape_of(type, binding)};
  if (!type.is_tensor()) return extent;
  const ir::Dim count = ir::product(type.shape).substitute({binding.begin(), binding.end()});
  const int64_t most = count.bounds().high;
  if (most >= 0 && most < ir::kMaxSize) extent.most_bytes = most * size_of(type.dtype);
  return extent;
}

/// The numbers on which all the profiles agree from min to max, and -1 for the others.
std::optional<Shape> agreed(const std::vector<Profile>& profiles, const std::string& name) {
  std::optional<Shape> shape;
  for (const Profile& profile : profiles) {
    if (!profile.contains(name)) return std::nullopt;
    const Range& range = profile.at(name);
    if (!shape) shape = range.min;
    if (shape->size() != range.min.size()) return std::nullopt;
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      int64_t& size = (*shape)[axis];
      if (size != range.min[axis] || size != range.max[axis]) size = -1;
    }
  }
  return shape;
}

bool is_whole(const std::optional<Shape>& shape) { return Extent{shape}.is_known(); }

DType bound_type(const Port& port, std::optional<DType> dtype) {
  CONROD_CHECK(dtype && dtype != DType::String && bits_of(*dtype) >= 8 && !port.declared.sequence &&
                   !port.declared.optional,
               "{} is {}, which cannot be bound to an address\n"
               "  run this model with conrod.build or conrod.load",
               in_quotes(port.name), port);
  return *dtype;
}

/// An output whose rank follows from the inputs' sizes shows it at the shapes that are tuned for.
std::vector<ir::Type> typical_outputs(const engine::Engine& engine,
                                      const std::set<std::string>& sizers) {
  const Corner usual = corner_of(whole_profile(engine, 0), &Range::opt, sizers);
  return output_types(engine.model(), engine.signature(), usual.shapes, usual.values);
}

}  // namespace

std::set<std::string> shape_tensors(const engine::Engine& engine) {
  const bool may_have = std::ranges::any_of(engine.signature().inputs(), [](const Port& port) {
    return port.type.is_tensor() && is_integer(port.type.dtype) && port.type.rank() <= 1;
  });
  return may_have ? shape_tensors(import_again(engine.model())) : std::set<std::string>();
}

std::vector<Binding> bindings_of(const engine::Engine& engine) {
  const engine::Signature& signature = engine.signature();
  const std::vector<Profile> profiles = envelope_of(engine.choices()).profiles;
  const std::set<std::string> sizers = shape_tensors(engine);
  std::vector<Binding> bindings;
  Corner fixed;
  ir::Binding sizes;
  for (const Port& port : signature.inputs()) {
    const bool is_sizer = sizers.contains(port.name);
    const std::optional<Shape> numbers = agreed(profiles, port.name);
    const std::optional<Shape> shape = numbers && !is_sizer ? numbers : shape_of(port.type);
    bindings.push_back({port.name, bound_type(port, port.dtype()), shape, true, is_sizer});
    if (is_whole(shape)) fixed.shapes[port.name] = *shape;
    if (is_sizer && is_whole(numbers)) fixed.values[port.name] = *numbers;
    for (int axis = 0; axis < port.type.rank(); ++axis) {
      const std::string* symbol = port.type.shape[axis].symbol_name();
      if (symbol != nullptr && shape->at(axis) >= 0) sizes[*symbol] = shape->at(axis);
    }
  }

  std::vector<Extent> extents;
  if (fixed.shapes.size() == bindings.size()) extents = extents_of(engine, fixed, true);
  std::vector<ir::Type> typical;
  for (size_t i = 0; i < signature.outputs().size(); ++i) {
    const Port& port = signature.outputs()[i];
    std::optional<DType> dtype = port.dtype();
    std::optional<Shape> shape = extents.empty() ? shape_of(port.type, sizes) : extents[i].shape;
    if (!port.type.is_tensor() && !port.declared.sequence && typical.empty()) {
      typical = typical_outputs(engine, sizers);
    }
    if (!typical.empty() && typical[i].is_tensor()) {
      dtype = typical[i].dtype;
      if (!shape) shape = Shape(typical[i].rank(), -1);
    }
    CONROD_CHECK(std::ranges::count(bindings, port.name, &Binding::name) == 0,
                 "two of the inputs and outputs are called {}\n  rename one", in_quotes(port.name));
    bindings.push_back({port.name, bound_type(port, dtype), shape});
  }
  return bindings;
}

std::vector<Extent> extents_of(const engine::Engine& engine, const Corner& inputs, bool thorough) {
  const engine::Signature& signature = engine.signature();
  const ir::Binding binding = signature.bind(inputs.shapes);
  std::vector<Extent> extents;
  for (const Port& port : signature.outputs()) extents.push_back(extent_of(port.type, binding));
  if (!thorough || std::ranges::all_of(extents, &Extent::is_known)) return extents;
  extents.clear();
  for (const ir::Type& type :
       output_types(engine.model(), signature, inputs.shapes, inputs.values)) {
    extents.push_back(extent_of(type, {}));
  }
  return extents;
}

Profile whole_profile(const engine::Engine& engine, int index) {
  Profile profile = envelope_of(engine.choices()).profiles.at(index);
  const std::vector<Port>& inputs = engine.signature().inputs();
  if (profile.size() == inputs.size()) return profile;
  if (const auto& tuned = engine.choices().shapes; profile.empty() && !tuned.empty()) {
    for (const auto& [name, shape] : tuned.front()) profile[name] = {shape, shape, shape, true};
  }
  return completed(std::move(profile), import_again(engine.model()));
}

}  // namespace conrod::tools::tensorrt
