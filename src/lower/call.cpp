#include "lower/call.h"

#include "base/limits.h"
#include "lower/scope.h"
#include "lower/sequence.h"
#include "reference/evaluate.h"
#include "reference/fold_later.h"

namespace conrod::lower {
namespace {

constexpr const char* kExportPlainly = "\n  export the model with standard operators";

/// Null if the attribute is absent. Fails if it is of another kind.
template <class T>
const T* held(const Call& call, std::string_view name, const char* kind) {
  const onnx::Attribute* attribute = call.find(name);
  if (attribute == nullptr) return nullptr;
  const T* value = std::get_if<T>(&attribute->value);
  CONROD_EXPECT(value != nullptr, "the attribute '{}' must be {}", name, kind);
  return value;
}

template <class T>
T required(const T* value, std::string_view name, const std::optional<T>& otherwise = {}) {
  CONROD_EXPECT(value != nullptr || otherwise, "the attribute '{}' is missing", name);
  return value != nullptr ? *value : *otherwise;
}

template <class T>
std::vector<T> elements(const Tensor& tensor) {
  const Tensor converted = reference::convert(tensor, dtype_of<T>());
  return {converted.values<T>().begin(), converted.values<T>().end()};
}

/// Hand-made nodes give a list as a tensor or as one number, and write 1 for 1.0.
template <class T>
std::vector<T> numbers(const Call& call, std::string_view name, const char* kind) {
  const onnx::Attribute* attribute = call.find(name);
  if (attribute == nullptr) return {};
  const auto& value = attribute->value;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return elements<T>(*tensor);
  if (const auto* number = std::get_if<T>(&value)) return {*number};
  if (const auto* whole = std::get_if<int64_t>(&value)) return {static_cast<T>(*whole)};
  if (const auto* list = std::get_if<Shape>(&value)) return {list->begin(), list->end()};
  return *held<std::vector<T>>(call, name, kind);
}

template <class T>
T number(const Call& call, std::string_view name, const char* kind, std::optional<T> otherwise) {
  const std::vector<T> list = numbers<T>(call, name, kind);
  CONROD_EXPECT(list.size() <= 1, "the attribute '{}' must be {}", name, kind);
  return required(list.empty() ? nullptr : list.data(), name, otherwise);
}

/// `name` without its case, its underscores and its plural.
std::string stem_of(std::string_view name) {
  std::string stem;
  for (const char c : name) {
    if (c != '_') stem += static_cast<char>(c | 0x20);
  }
  if (stem == "axes") return "axi";
  if (stem.ends_with('s')) stem.pop_back();
  return stem;
}

void add_known_parts(ir::Value integers, int depth, std::vector<std::optional<Dim>>& parts) {
  constexpr int kMostDepth = 32;
  const size_t end = parts.size() + product(integers.shape()).value();
  const ir::Values& sources = integers.node->inputs;
  const auto* map = integers.from<op::Map>();
  const bool widened = map != nullptr && map->fn == Fn::Cast && integers.dtype() == DType::Int64 &&
                       sources[0].dtype() == DType::Int32;
  const auto* joint = integers.from<op::Concat>();
  const bool keeps_order =
      widened || integers.from<op::Reshape>() != nullptr || (joint && joint->axis == 0);
  if (const std::optional<Dims> all = known_sizes(integers)) {
    parts.insert(parts.end(), all->begin(), all->end());
  } else if (keeps_order && depth < kMostDepth) {
    for (const ir::Value& source : sources) {
      if (!is_static(source.shape()) || parts.size() >= end) break;
      add_known_parts(source, depth + 1, parts);
    }
  }
  parts.resize(end);
}

}  // namespace

Call::Call(Scope& scope, const onnx::Node& node, Exprs inputs)
    : scope_(scope), node_(node), inputs_(std::move(inputs)) {}

const std::string& Call::node_type() const { return node_.op_type; }
ir::Builder& Call::builder() const { return scope_.builder(); }
int64_t Call::opset() const { return scope_.frame().opset; }
void Call::tolerate(const std::string& breach) const { scope_.context().tolerate(breach); }

void Call::refuse_attribute(std::string_view name) const {
  CONROD_EXPECT(!flag(name), "the attribute '{}' is not supported{}", name, kExportPlainly);
}

void Call::refuse_input(int i, std::string_view what) const {
  CONROD_EXPECT(!has(i), "input {}, {}, is not supported{}", i + 1, what, kExportPlainly);
}

Expr Call::datum(int i) const {
  CONROD_EXPECT(has(i), "input {} is missing", i + 1);
  return inputs_[i];
}

Expr Call::input(int i) {
  const Expr value = datum(i);
  if (value.type().is_tensor()) return value;
  CONROD_CHECK(!known_items(value), "input {} is a sequence, not a tensor", i + 1);
  CONROD_CHECK(!is_nothing(value), "input {} is an empty optional, not a tensor", i + 1);
  postpone();
}

Exprs Call::inputs() {
  CONROD_CHECK(input_count() > 0, "it has no inputs");
  for (int i = 0; i < input_count(); ++i) input(i);
  return inputs_;
}

int Call::output_count() const { return static_cast<int>(node_.outputs.size()); }

bool Call::wants(int output) const {
  return output < output_count() && !node_.outputs[output].empty();
}

Dims Call::sizes(int i, ir::Interval bounds) {
  const Expr value = input(i);
  CONROD_CHECK(is_integer(value.dtype()), "input {} must hold integers", i + 1);
  CONROD_CHECK(known(value.count()) <= limits::kItems, "input {} is too long to hold sizes", i + 1);
  if (value.constant() != nullptr) return ir::to_dims(elements<int64_t>(*value.constant()));
  if (std::optional<Dims> all = known_sizes(value)) return *all;
  unknown_.push_back(i);
  Dims dims = builder().read_sizes(cast(value, DType::Int64), bounds);
  const std::vector<std::optional<Dim>> parts = partly_known(value);
  for (size_t at = 0; at < dims.size(); ++at) dims[at] = parts[at].value_or(dims[at]);
  return dims;
}

Dim Call::size(int i, ir::Interval bounds) {
  const Dims all = sizes(i, bounds);
  CONROD_CHECK(all.size() == 1, "input {} must hold one number, not {}", i + 1, all.size());
  return all[0];
}

const Tensor& Call::known_tensor(int i) {
  reference::fold_now(builder().graph(), input(i));
  const Tensor* tensor = input(i).constant();
  if (tensor != nullptr) return *tensor;
  unknown_.push_back(i);
  postpone();
}

Shape Call::known_ints(int i) {
  if (input(i).count() == 0) return {};
  const std::optional<Dims> dims = known_sizes(input(i));
  return dims && is_static(*dims) ? evaluate(*dims) : elements<int64_t>(known_tensor(i));
}

int64_t Call::known_int(int i) {
  const Shape all = known_ints(i);
  CONROD_CHECK(all.size() == 1, "input {} must hold one number, not {}", i + 1, all.size());
  return all[0];
}

std::vector<double> Call::known_reals(int i) {
  return input(i).count() == 0 ? std::vector<double>() : elements<double>(known_tensor(i));
}

int64_t Call::known(const Dim& dim) {
  if (!dim.is_constant()) postpone();
  return dim.value();
}

void Call::postpone() {
  const bool run_tells_more = std::ranges::any_of(inputs_, [](const Expr& value) {
    if (!value || is_nothing(value)) return false;
    return !std::ranges::all_of(known_items(value).value_or(Exprs{value}), [](const Expr& item) {
      return item.from<op::Sizes>() == nullptr && item.type().is_tensor() &&
             is_static(item.shape());
    });
  });
  CONROD_CHECK(run_tells_more || !unknown_.empty(), "its sizes cannot be worked out");
  throw Postponed{unknown_};
}

const onnx::Attribute* Call::find(std::string_view name) const {
  const auto found = node_.attributes.find(name);
  if (found != node_.attributes.end()) return scope_.frame().resolve(found->second);
  // Taking the default in place of what a hand-made node meant to say would be silently wrong.
  for (const auto& [other, attribute] : node_.attributes) {
    CONROD_EXPECT(name.starts_with("value_") || stem_of(other) != stem_of(name),
                  "the operator has no attribute {}\n  rename it to '{}', or remove it",
                  in_quotes(other), name);
  }
  return nullptr;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  return number(*this, name, "an integer", otherwise);
}

int64_t Call::positive(std::string_view name, std::optional<int64_t> otherwise) const {
  const int64_t value = integer(name, otherwise);
  CONROD_EXPECT(value > 0 && value <= INT32_MAX, "the attribute '{}' cannot be {}", name, value);
  return value;
}

bool Call::flag(std::string_view name, bool otherwise) const {
  return integer(name, otherwise ? 1 : 0) != 0;
}

float Call::real(std::string_view name, std::optional<float> otherwise) const {
  return number(*this, name, "a number", otherwise);
}

std::string Call::text(std::string_view name, const char* otherwise) const {
  const auto* value = held<std::string>(*this, name, "a string");
  return value == nullptr && otherwise != nullptr ? otherwise : required(value, name);
}

int Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  if (!has(name)) return 0;
  const auto* found = std::ranges::find(choices, text(name));
  CONROD_EXPECT(found != choices.end(), "the attribute '{}' is {}, not one of {}", name,
                in_quotes(text(name)), join(choices, ", "));
  return static_cast<int>(found - choices.begin());
}

Shape Call::integers(std::string_view name) const {
  return numbers<int64_t>(*this, name, "a list of integers");
}

std::vector<float> Call::reals(std::string_view name) const {
  return numbers<float>(*this, name, "a list of numbers");
}

std::vector<std::string> Call::texts(std::string_view name) const {
  const auto* list = held<std::vector<std::string>>(*this, name, "a list of strings");
  return list != nullptr ? *list : std::vector<std::string>();
}

Tensor Call::tensor(std::string_view name) const {
  return required(held<Tensor>(*this, name, "a tensor"), name);
}

const onnx::Graph& Call::graph(std::string_view name) const {
  return *required(held<std::shared_ptr<const onnx::Graph>>(*this, name, "a graph"), name);
}

DType Call::dtype(std::string_view name, std::optional<DType> otherwise) const {
  if (otherwise && integer(name, 0) == 0) return *otherwise;
  const std::optional<DType> found = dtype_numbered(integer(name));
  CONROD_EXPECT(found, "the attribute '{}' is {}, which is no element type", name, integer(name));
  return *found;
}

int Call::axis(int rank, std::optional<int64_t> otherwise) const {
  return checked_axis(integer("axis", otherwise), rank);
}

std::optional<Shape> Call::ints_from(int i, std::string_view name) {
  if (has(i)) return known_ints(i);
  return has(name) ? std::optional(integers(name)) : std::nullopt;
}

std::optional<Dims> Call::sizes_from(int i, std::string_view name, ir::Interval bounds) {
  if (has(i)) return sizes(i, bounds);
  return has(name) ? std::optional(ir::to_dims(integers(name))) : std::nullopt;
}

int checked_axis(int64_t axis, int rank) {
  CONROD_CHECK(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes checked_axes(const Shape& axes, int rank) {
  Axes checked;
  std::vector<bool> named(rank);
  for (const int64_t axis : axes) {
    checked.push_back(checked_axis(axis, rank));
    CONROD_CHECK(!named[checked.back()], "axis {} is named twice", axis);
    named[checked.back()] = true;
  }
  return checked;
}

std::vector<std::optional<Dim>> partly_known(ir::Value integers) {
  const int64_t count = product(integers.shape()).value();
  CONROD_CHECK(count <= limits::kItems, "{} is too long to hold sizes", integers.type());
  std::vector<std::optional<Dim>> parts;
  add_known_parts(integers, 0, parts);
  return parts;
}

}  // namespace conrod::lower
