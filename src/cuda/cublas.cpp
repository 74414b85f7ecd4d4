#include "cuda/cublas.h"

#include <algorithm>

#include "cuda/chain.h"
#include "cuda/formula.h"
#include "cuda/queue.h"
#include "plan/strides.h"

namespace conrod::cuda {
namespace {

using plan::Operand;

struct Heuristic {
  std::array<uint64_t, 8> algorithm;
  size_t workspace_bytes;
  int status;
  float waves;
  std::array<int, 4> reserved;
};

struct Api {
  static std::string explain(int status) { return fmt::format("cuBLAS status {}", status); }
  SharedLibrary library;

  CONROD_ENTRY(property, "cublasLtGetProperty", int, int*);
  CONROD_ENTRY(create_handle, "cublasLtCreate", void**);
  CONROD_ENTRY(destroy_handle, "cublasLtDestroy", void*);
  CONROD_ENTRY(create_product, "cublasLtMatmulDescCreate", void**, int, int);
  CONROD_ENTRY(destroy_product, "cublasLtMatmulDescDestroy", void*);
  CONROD_ENTRY(set_product, "cublasLtMatmulDescSetAttribute", void*, int, const void*, size_t);
  CONROD_ENTRY(create_layout, "cublasLtMatrixLayoutCreate", void**, int, uint64_t, uint64_t,
               int64_t);
  CONROD_ENTRY(destroy_layout, "cublasLtMatrixLayoutDestroy", void*);
  CONROD_ENTRY(set_layout, "cublasLtMatrixLayoutSetAttribute", void*, int, const void*, size_t);
  CONROD_ENTRY(create_preference, "cublasLtMatmulPreferenceCreate", void**);
  CONROD_ENTRY(destroy_preference, "cublasLtMatmulPreferenceDestroy", void*);
  CONROD_ENTRY(set_preference, "cublasLtMatmulPreferenceSetAttribute", void*, int, const void*,
               size_t);
  CONROD_ENTRY(suggest, "cublasLtMatmulAlgoGetHeuristic", void*, void*, void*, void*, void*, void*,
               void*, int, Heuristic*, int*);
  CONROD_ENTRY(multiply, "cublasLtMatmul", void*, void*, const float*, const void*, void*,
               const void*, void*, const float*, const void*, void*, void*, void*, const void*,
               void*, size_t, Stream);
};

const Api* find_api() {
  static const Api* const found = []() -> const Api* {
    int version = 0;
    driver().version(&version);
    auto library = version >= 13000 ? open_nvidia_library({"libcublasLt.so.13"}) : std::nullopt;
    if (!library) library = open_nvidia_library({"libcublasLt.so.12"});
    return library ? new Api{*library} : nullptr;
  }();
  return found;
}

template <class... Args, class... Given>
std::shared_ptr<void> create(const Entry<void**, Args...>& make, const Entry<void*>& destroy,
                             Given... given) {
  void* object = nullptr;
  make(&object, given...);
  return {object, [&destroy](void* owned) { destroy.status(owned); }};
}

template <class T>
void set(const Entry<void*, int, const void*, size_t>& setter, const std::shared_ptr<void>& object,
         int attribute, T value) {
  setter(object.get(), attribute, &value, sizeof value);
}

/// An operand as [batch, rows, columns], if strides allow that and cuBLAS can step through it.
std::optional<Operand> as_matrices(Operand operand, const ir::Dims& batch, bool merge_rows) {
  ir::Dims whole = batch;
  whole.insert(whole.end(), operand.shape.end() - 2, operand.shape.end());
  const ir::Dim count = ir::product(batch);
  const ir::Dims shape = {merge_rows ? 1 : count, whole.end()[-2] * (merge_rows ? count : 1),
                          whole.back()};
  const auto strides = plan::reshaped_strides(
      whole, plan::broadcast_strides(operand.shape, operand.strides, whole), shape);
  if (!strides) return std::nullopt;
  operand.shape = shape;
  operand.strides = *strides;
  const auto lies_along = [&](int inner, int outer) {
    return (shape[inner] == 1 || operand.strides[inner] == 1) &&
           (shape[outer] == 1 || ir::proves_at_most(shape[inner], operand.strides[outer]));
  };
  if (!ir::proves_at_most(0, operand.strides[0]) || (!lies_along(2, 1) && !lies_along(1, 2)))
    return std::nullopt;
  return operand;
}

bool is_transposed(const Operand& matrices) {
  return matrices.shape[2] != 1 && matrices.strides[2] != 1;
}

/// relu(scale * a b + residual + bias). A launch's addresses are a, b, output and residual.
struct Gemm {
  Operand a;
  Operand b;
  Operand output;
  float scale = 1;
  bool has_residual = false;
  /// On the device.
  std::optional<Tensor> bias;
  bool relu = false;
  bool tf32 = false;
  int64_t most_workspace = int64_t{32} << 20U;
};

/// cuBLAS is column-major, so it is given the transposed product: output^T = b^T a^T.
class CublasLaunch final : public plan::Launch {
 public:
  CublasLaunch(const Gemm& gemm, int rank, const ir::Binding& binding, Queue& queue)
      : gemm_(gemm),
        a_(layout(gemm.a, binding)),
        b_(layout(gemm.b, binding)),
        output_(layout(gemm.output, binding)) {
    enum { kFloat32 = 68, kTf32 = 77 };
    enum { kTransposeFirst = 3, kTransposeSecond = 4, kEpilogue = 7, kBias = 8 };
    enum { kMostWorkspace = 1, kReductions = 3, kAlignments = 5 };
    constexpr uint32_t kInComputeType = 2;
    const Api& api = *find_api();
    handle_ = queue.handle("cublas", [&] { return create(api.create_handle, api.destroy_handle); });
    product_ = create(api.create_product, api.destroy_product, gemm.tf32 ? kTf32 : kFloat32, 0);
    set(api.set_product, product_, kTransposeFirst, is_transposed(gemm.b) ? 1 : 0);
    set(api.set_product, product_, kTransposeSecond, is_transposed(gemm.a) ? 1 : 0);
    set(api.set_product, product_, kEpilogue,
        std::max(1, (gemm.bias ? 4 : 0) + (gemm.relu ? 2 : 0)));
    if (gemm.bias) set(api.set_product, product_, kBias, gemm.bias->data());

    const auto preference = create(api.create_preference, api.destroy_preference);
    set(api.set_preference, preference, kMostWorkspace, static_cast<uint64_t>(gemm.most_workspace));
    set(api.set_preference, preference, kReductions, kInComputeType);
    for (int which = 0; const Operand* operand : {&gemm.b, &gemm.a, &gemm.output, &gemm.output}) {
      set(api.set_preference, preference, kAlignments + which++,
          static_cast<uint32_t>(std::min<int64_t>(operand->alignment, 16)));
    }
    std::vector<Heuristic> found(rank + 1);
    int count = 0;
    api.suggest(handle_, product_.get(), b_.get(), a_.get(), output_.get(), output_.get(),
                preference.get(), rank + 1, found.data(), &count);
    CONROD_CHECK(count > rank, "cuBLASLt has no such algorithm");
    chosen_ = found[rank];
  }

  int64_t workspace_bytes() const override { return static_cast<int64_t>(chosen_.workspace_bytes); }

  void run(const plan::Arguments& arguments, plan::Queue& queue) const override {
    const std::vector<void*>& at = arguments.inputs;
    const float beta = gemm_.has_residual ? 1 : 0;
    Queue::from(queue).sink().call_library([&](Stream stream) {
      find_api()->multiply(handle_, product_.get(), &gemm_.scale, at[1], b_.get(), at[0], a_.get(),
                           &beta, at[3], output_.get(), at[2], output_.get(), &chosen_.algorithm,
                           arguments.workspace, chosen_.workspace_bytes, stream);
    });
  }

 private:
  static std::shared_ptr<void> layout(const Operand& matrices, const ir::Binding& binding) {
    enum { kBatchCount = 5, kBatchStride = 6 };
    const Api& api = *find_api();
    const Shape shape = ir::evaluate(matrices.shape, binding);
    const Shape strides = ir::evaluate(matrices.strides, binding);
    CONROD_CHECK(std::ranges::min(shape) > 0 && std::ranges::max(shape) <= INT32_MAX,
                 "cuBLASLt cannot take these sizes");
    const int inner = is_transposed(matrices) ? 1 : 2;
    const int type = matrices.dtype == DType::Float16    ? 2
                     : matrices.dtype == DType::BFloat16 ? 14
                                                         : 0;
    auto made = create(api.create_layout, api.destroy_layout, type, shape[inner], shape[3 - inner],
                       std::max(strides[3 - inner], shape[inner]));
    set(api.set_layout, made, kBatchCount, static_cast<int32_t>(shape[0]));
    set(api.set_layout, made, kBatchStride, strides[0]);
    return made;
  }

  const Gemm& gemm_;
  std::shared_ptr<void> a_;
  std::shared_ptr<void> b_;
  std::shared_ptr<void> output_;
  std::shared_ptr<void> product_;
  void* handle_ = nullptr;
  Heuristic chosen_{};
};

class CublasKernel final : public plan::Kernel {
 public:
  CublasKernel(Gemm gemm, int rank) : gemm_(std::move(gemm)), rank_(rank) {}

  std::unique_ptr<plan::Launch> bind(const ir::Binding& binding,
                                     plan::Queue& queue) const override {
    return std::make_unique<CublasLaunch>(gemm_, rank_, binding, Queue::from(queue));
  }

 private:
  Gemm gemm_;
  int rank_;
};

std::unique_ptr<plan::Kernel> make_cublas(const Request& request, DType dtype, int rank) {
  const plan::Group& group = request.group;
  const Operand& output = group.output();
  const ir::Dims batch(output.shape.begin(), output.shape.end() - 2);
  const bool shared_b =
      extent(group.inputs[1].shape, plan::row_major(group.inputs[1].rank() - 2)) == 1;
  Chain chain(request.toolbox, group);
  const auto matrices = [&](int input) {
    Wire& wire = chain.inputs[input];
    const ir::Dims over = input == 1 && shared_b ? ir::Dims(wire.operand.rank() - 2, 1) : batch;
    if (wire.operand.constant || wire.operand.external || wire.operand.dtype != dtype) {
      wire = chain.copy(wire, dtype, plan::row_major(wire.operand.rank()));
    }
    if (!as_matrices(wire.operand, over, shared_b)) {
      ir::Dims whole = over;
      whole.insert(whole.end(), wire.operand.shape.end() - 2, wire.operand.shape.end());
      wire.operand.strides =
          plan::broadcast_strides(wire.operand.shape, wire.operand.strides, whole);
      wire.operand.shape = whole;
      wire = chain.copy(wire, dtype, plan::row_major(wire.operand.rank()));
    }
    const std::optional<Operand> result = as_matrices(wire.operand, over, shared_b);
    CONROD_CHECK(result, "cuBLASLt cannot step through an operand");
    return *result;
  };
  Gemm gemm{matrices(0), matrices(1)};
  gemm.tf32 = dtype == DType::Float32 && request.toolbox.precision == plan::Precision::Tf32;

  plan::Group rest = group;
  gemm.scale = take_scale(rest).value_or(1);
  plan::Group fused = rest;
  const std::optional<Tensor> bias = take_bias(fused, {output.rank() - 1});
  const std::optional<int> residual = take_residual(fused);
  const bool relu = take_relu(fused);
  const std::optional<Operand> direct = as_matrices(output, batch, shared_b);
  const bool fuses = is_bare(fused.formula) && direct && !is_transposed(*direct) &&
                     !output.external && output.dtype == dtype;

  // An unfused result stays in float32, where the rest of the formula finds it unrounded.
  const Wire result =
      fuses ? chain.output
            : chain.scratch(DType::Float32, output.shape, plan::row_major(output.rank()));
  gemm.output = as_matrices(result.operand, batch, shared_b).value();
  gemm.has_residual = fuses && residual;
  gemm.relu = fuses && relu;
  gemm.most_workspace =
      std::min(gemm.most_workspace, request.toolbox.search.workspace.value_or(INT64_MAX));
  if (fuses && bias) gemm.bias = chain.held(chain.hold_vector(*bias, dtype));
  chain.add(std::make_unique<CublasKernel>(gemm, rank),
            {chain.inputs[0], chain.inputs[1], result,
             gemm.has_residual ? chain.inputs[*residual] : result},
            {});
  if (!fuses) chain.add_epilogue(rest, result);
  return std::move(chain).seal();
}

}  // namespace

int64_t cublas_version() {
  int64_t version = 0;
  for (int part = 0; part < 3 && find_api() != nullptr; ++part) {
    int value = 0;
    if (find_api()->property.status(part, &value) != 0) return 0;
    version = version * 100 + value;
  }
  return version;
}

Tactics cublas_tactics(const Request& request, int count) {
  const DType dtype = request.toolbox.stored(request.group.inputs[1].dtype);
  if (cublas_version() == 0 || (dtype != DType::Float32 && !is_half(dtype))) return {};
  Tactics tactics;
  for (int rank = 0; rank < count; ++rank) {
    tactics.push_back(
        {fmt::format("cublas {}", rank), [=] { return make_cublas(request, dtype, rank); }});
  }
  return tactics;
}

}  // namespace conrod::cuda
