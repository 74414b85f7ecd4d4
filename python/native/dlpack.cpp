#include "dlpack.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "gil.h"
#include "reference/evaluate.h"

namespace conrod::python {
namespace {

namespace nb = nanobind;
using Code = nb::dlpack::dtype_code;
using Description = nb::dlpack::dltensor;

// The layouts of these three are DLPack's. Distributions ship a header too old to have the last
// two.

struct Unversioned {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  Description tensor;
  void* context = nullptr;
  void (*deleter)(Unversioned*) = nullptr;
};

struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";
  static constexpr uint64_t kReadOnly = 1;
  static constexpr uint64_t kCopied = 2;

  uint32_t major = 1;
  uint32_t minor = 1;
  void* context = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  uint64_t flags = 0;
  Description tensor;
};

struct ExchangeTable {
  uint32_t major;
  uint32_t minor;
  const void* previous;
  const void* allocate;
  int (*take)(void* object, Versioned** taken);
  const void* give;
  const void* borrow;
  int (*current_stream)(int32_t device_type, int32_t device_id, void** stream);
};

struct TypeRow {
  DType dtype;
  Code code;
};

constexpr std::array<TypeRow, 20> kTypes = {{
    {DType::Float32, Code::Float},
    {DType::Float16, Code::Float},
    {DType::Float64, Code::Float},
    {DType::Int64, Code::Int},
    {DType::Int32, Code::Int},
    {DType::Int16, Code::Int},
    {DType::Int8, Code::Int},
    {DType::UInt64, Code::UInt},
    {DType::UInt32, Code::UInt},
    {DType::UInt16, Code::UInt},
    {DType::UInt8, Code::UInt},
    {DType::Bool, Code::Bool},
    {DType::BFloat16, Code::Bfloat},
    {DType::Complex64, Code::Complex},
    {DType::Complex128, Code::Complex},
    {DType::Float8E4M3FN, Code::Float8_E4M3FN},
    {DType::Float8E4M3FNUZ, Code::Float8_E4M3FNUZ},
    {DType::Float8E5M2, Code::Float8_E5M2},
    {DType::Float8E5M2FNUZ, Code::Float8_E5M2FNUZ},
    {DType::Float8E8M0, Code::Float8_E8M0FNU},
}};

nb::dlpack::dtype encode(const TypeRow& row) {
  return {static_cast<uint8_t>(row.code), static_cast<uint8_t>(bits_of(row.dtype)), 1};
}

DType from_dlpack_type(nb::dlpack::dtype type) {
  const auto* row = std::ranges::find(kTypes, type, encode);
  CONROD_CHECK(row != kTypes.end(),
               "its element type (DLPack code {}, {} x {} bits) cannot be shared\n"
               "  give a numpy array instead",
               type.code, type.lanes, type.bits);
  return row->dtype;
}

Device device_from(nb::dlpack::device device) {
  switch (device.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value: return {};
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value: return {Device::Kind::Cuda, device.device_id};
    default:
      fail("it is on a device that Conrod cannot use (DLPack type {})\n  move it to the CPU",
           device.device_type);
  }
}

nb::dlpack::device encode(Device device) {
  return {device.is_cpu() ? nb::device::cpu::value : nb::device::cuda::value, device.index};
}

bool is_dense(const Description& source) {
  if (source.strides == nullptr) return true;
  int64_t expected = 1;
  for (int axis = source.ndim - 1; axis >= 0; --axis) {
    if (source.shape[axis] != 1 && source.strides[axis] != expected) return false;
    expected *= source.shape[axis];
  }
  return true;
}

template <class Managed>
void call_deleter(void* pointer) {
  auto* managed = static_cast<Managed*>(pointer);
  if (managed->deleter != nullptr) managed->deleter(managed);
}

std::optional<Tensor> adopt(const Description& source, std::shared_ptr<const void> owner,
                            bool for_writing) {
  const char* data = static_cast<const char*>(source.data) + source.byte_offset;
  Tensor view(from_dlpack_type(source.dtype), Shape(source.shape, source.shape + source.ndim), data,
              std::move(owner), device_from(source.device));
  const bool dense = view.count() == 0 || is_dense(source);
  const bool aligned =
      reinterpret_cast<uintptr_t>(data) % std::min<int64_t>(size_of(view.dtype()), 8) == 0;
  if (dense && aligned) return view;
  if (for_writing || !view.device().is_cpu()) return std::nullopt;
  if (dense) return view.clone();

  Tensor copy(view.dtype(), view.shape());
  reference::copy_strided(view.dtype(), view.shape(), data,
                          Shape(source.strides, source.strides + source.ndim), copy.data(),
                          dense_strides(view.shape()));
  return copy;
}

std::optional<Tensor> adopt(Versioned* managed, bool for_writing) {
  auto owner = hold(managed, call_deleter<Versioned>);
  CONROD_CHECK(managed->major == 1, "it uses DLPack {}, and Conrod knows only 1", managed->major);
  const bool unreachable = (managed->flags & (Versioned::kReadOnly | Versioned::kCopied)) != 0;
  if (for_writing && unreachable) return std::nullopt;
  return adopt(managed->tensor, std::move(owner), for_writing);
}

/// Null unless `capsule` holds an unused `Managed`, which is then the caller's to release.
template <class Managed>
Managed* consume(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Managed::kName) == 0) return nullptr;
  void* managed = PyCapsule_GetPointer(capsule.ptr(), Managed::kName);
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  return static_cast<Managed*>(managed);
}

const ExchangeTable* exchange_table(nb::handle producer) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(producer.type(), "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* table = static_cast<const ExchangeTable*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return table->major == 1 ? table : nullptr;
}

bool is_ready_on(const ExchangeTable& table, nb::dlpack::device device, uintptr_t stream) {
  if (device.device_type == nb::device::cpu::value) return true;
  void* current = nullptr;
  return table.current_stream(device.device_type, device.device_id, &current) == 0 &&
         reinterpret_cast<uintptr_t>(current) == stream;
}

template <class Managed>
nb::object export_as(const Tensor& tensor) {
  struct Export {
    Tensor tensor;
    Shape shape;
    Shape strides;
    Managed managed;
  };
  const auto* row = std::ranges::find(kTypes, tensor.dtype(), &TypeRow::dtype);
  CONROD_CHECK(row != kTypes.end(),
               "{} cannot be shared through DLPack\n  give numpy inputs to get numpy outputs",
               tensor.dtype());

  auto* exported = new Export{tensor, tensor.shape(), dense_strides(tensor.shape()), {}};
  exported->managed.context = exported;
  exported->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->context); };
  exported->managed.tensor = {.data = tensor.data(),
                              .device = encode(tensor.device()),
                              .ndim = tensor.rank(),
                              .dtype = encode(*row),
                              .shape = exported->shape.data(),
                              .strides = exported->strides.data()};
  return nb::steal(PyCapsule_New(&exported->managed, Managed::kName, [](PyObject* capsule) {
    if (auto* unused = consume<Managed>(capsule)) call_deleter<Managed>(unused);
  }));
}

}  // namespace

std::optional<Tensor> from_capsule(nb::handle capsule, bool for_writing) {
  if (auto* managed = consume<Versioned>(capsule)) return adopt(managed, for_writing);
  auto* managed = consume<Unversioned>(capsule);
  CONROD_CHECK(managed != nullptr, "its __dlpack__ gave no DLPack capsule, or a used one");
  return adopt(managed->tensor, hold(managed, call_deleter<Unversioned>), for_writing);
}

std::optional<Tensor> from_exchange(nb::handle producer, uintptr_t stream, bool for_writing) {
  const ExchangeTable* table = exchange_table(producer);
  if (table == nullptr) return std::nullopt;
  Versioned* managed = nullptr;
  if (table->take(producer.ptr(), &managed) == 0) {
    // PyTorch may hold a complex tensor's conjugation as a flag, which only __dlpack__ checks.
    const bool complex = managed->tensor.dtype.code == static_cast<uint8_t>(Code::Complex);
    if (!complex && is_ready_on(*table, managed->tensor.device, stream)) {
      return adopt(managed, for_writing);
    }
    PyErr_Clear();
    call_deleter<Versioned>(managed);
  }
  PyErr_Clear();
  return std::nullopt;
}

nb::object to_capsule(const Tensor& tensor, bool versioned) {
  return versioned ? export_as<Versioned>(tensor) : export_as<Unversioned>(tensor);
}

nb::tuple dlpack_device(const Tensor& tensor) {
  const nb::dlpack::device device = encode(tensor.device());
  return nb::make_tuple(device.device_type, device.device_id);
}

}  // namespace conrod::python
