// The part of cuDNN's graph API that Conrod uses.
#pragma once

#include <memory>
#include <vector>

#include "cuda/driver.h"

namespace conrod::cuda::cudnn {

enum class Kind : int {
  Pointwise = 0,
  Convolution = 1,
  Engine = 2,
  EngineConfig = 3,
  Heuristics = 4,
  Plan = 5,
  ConvolutionOperation = 10,
  PointwiseOperation = 13,
  Graph = 15,
  VariantPack = 16,
  Tensor = 17,
};

enum class Type : int {
  Handle = 0,
  DataType = 1,
  Boolean = 2,
  Int64 = 3,
  Float = 4,
  Pointer = 6,
  ConvolutionMode = 7,
  HeuristicsMode = 8,
  NumericalNote = 11,
  PointwiseMode = 14,
  Descriptor = 15,
  BehaviourNote = 19,
};

enum class Field : int {
  PointwiseMode = 0,
  PointwisePrecision = 1,
  ConvolutionPrecision = 100,
  ConvolutionMode = 101,
  Dilations = 102,
  FilterStrides = 103,
  PadsAfter = 104,
  PadsBefore = 105,
  SpatialAxes = 106,
  HeuristicsMode = 200,
  HeuristicsGraph = 201,
  HeuristicsResults = 202,
  ConfigEngine = 300,
  PlanHandle = 400,
  PlanConfig = 401,
  PlanWorkspace = 402,
  ForwardAlpha = 700,
  ForwardBeta = 701,
  ForwardConvolution = 702,
  ForwardWeights = 703,
  ForwardInput = 704,
  ForwardOutput = 705,
  PointwiseFunction = 750,
  PointwiseFirst = 751,
  PointwiseSecond = 752,
  PointwiseOutput = 753,
  PointwiseSecondScale = 755,
  GraphHandle = 800,
  GraphOperations = 801,
  TensorAlignment = 900,
  TensorType = 901,
  TensorSizes = 902,
  TensorStrides = 903,
  TensorId = 906,
  TensorIsVirtual = 907,
  PackIds = 1000,
  PackPointers = 1001,
  PackWorkspace = 1003,
  NumericalNotes = 1303,
  BehaviourNotes = 1305,
};

struct Api {
  static std::string explain(int status) { return fmt::format("cuDNN status {}", status); }
  SharedLibrary library;

  CONROD_ENTRY(property, "cudnnGetProperty", int, int*);
  CONROD_ENTRY(create_handle, "cudnnCreate", void**);
  CONROD_ENTRY(set_stream, "cudnnSetStream", void*, Stream);
  CONROD_ENTRY(create, "cudnnBackendCreateDescriptor", Kind, void**);
  CONROD_ENTRY(destroy, "cudnnBackendDestroyDescriptor", void*);
  CONROD_ENTRY(set, "cudnnBackendSetAttribute", void*, Field, Type, int64_t, const void*);
  CONROD_ENTRY(get, "cudnnBackendGetAttribute", void*, Field, Type, int64_t, int64_t*, void*);
  CONROD_ENTRY(finalise, "cudnnBackendFinalize", void*);
  CONROD_ENTRY(execute, "cudnnBackendExecute", void*, void*, void*);
};

/// Null if cuDNN 9 is not installed.
const Api* find_api();

/// Any of cuDNN's objects. It keeps alive those that it was given.
class Descriptor {
 public:
  explicit Descriptor(Kind kind);

  void* get() const { return handle_.get(); }

  template <class T>
  Descriptor& set(Field field, Type type, T value) {
    find_api()->set(get(), field, type, 1, &value);
    return *this;
  }
  template <class T>
  Descriptor& set(Field field, Type type, const std::vector<T>& values) {
    find_api()->set(get(), field, type, std::ssize(values), values.data());
    return *this;
  }
  Descriptor& set(Field field, const std::vector<Descriptor>& parts);
  Descriptor& finalise();

  int64_t number(Field field) const;
  std::vector<int> notes(Field field, Type type) const;
  std::vector<Descriptor> parts(Field field, Kind kind, int64_t most) const;

 private:
  std::vector<Descriptor> parts_;
  std::shared_ptr<void> handle_;
};

}  // namespace conrod::cuda::cudnn
