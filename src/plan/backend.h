// What a device offers the planner.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/cache.h"
#include "plan/group.h"
#include "plan/precision.h"
#include "plan/weights.h"

namespace conrod::plan {

class Queue;

/// The address of the first element of each of a group's operands.
struct Arguments {
  std::vector<void*> inputs;
  std::vector<void*> outputs;
  void* workspace = nullptr;
  /// A hint to work from the last rows to the first, because those were written last and may still
  /// be in the device's cache. It never changes a result.
  bool backwards = false;
};

/// A kernel whose sizes are known. One run at a time uses it.
class Launch {
 public:
  virtual ~Launch() = default;
  /// Scratch memory, which holds nothing from one run to the next.
  virtual int64_t workspace_bytes() const { return 0; }
  virtual void run(const Arguments& arguments, Queue& queue) const = 0;
};

/// A way to run a group, compiled and with its weights packed. Many threads may bind it at once.
class Kernel {
 public:
  virtual ~Kernel() = default;
  /// True for a constant input of which it keeps its own copy. That argument is then null.
  virtual bool holds(int /*input*/) const { return false; }
  /// Must serve every binding that gives a non-empty output, without compiling or timing. Only a
  /// joint's kernel may give null, for sizes at which its two steps are faster apart.
  virtual std::unique_ptr<Launch> bind(const ir::Binding& binding, Queue& queue) const = 0;
  /// One launch for this kernel and `next`, whose first input is this one's only output and is read
  /// by nothing else; or null. It takes this one's inputs and then those of `next`, of which the
  /// first is null, and must give the same bits as the two launches would.
  virtual std::unique_ptr<Launch> bind_with(const Kernel& /*next*/,
                                            const ir::Binding& /*binding*/) const {
    return nullptr;
  }
  /// Called on the kernel that was chosen: the moment to `Cache::keep` what it was made from.
  virtual void keep() const {}
};

struct Tactic {
  /// Unique within a group's tactics, and stable: the timing cache stores it.
  std::string name;
  /// May run on any thread, and fail with an `Error` if the tactic turns out not to apply. The
  /// group outlives this function but not the kernel, which must copy what it needs.
  std::function<std::unique_ptr<Kernel>()> make;
};

/// A launch and its arguments.
struct Call {
  const Launch* launch = nullptr;
  Arguments arguments;
  /// Some of the addresses may change from run to run.
  bool external = false;
  /// The earlier calls that must finish first.
  std::vector<int> after;
  const ir::Origins* origins = nullptr;
};

/// Calls that were recorded, to be issued again more cheaply.
class Recording {
 public:
  virtual ~Recording() = default;
  /// `calls` are those that were recorded; `moved` says that external addresses have changed.
  virtual void replay(std::span<const Call> calls, bool moved) = 0;
};

/// Runs work on a device, in order. Each run in flight has one.
class Queue {
 public:
  virtual ~Queue() = default;

  /// Brackets a run. `stream` is the caller's, on a device that has streams. `finish` keeps `alive`
  /// until the work is done.
  virtual void start(std::optional<uintptr_t> /*stream*/) {}
  virtual void finish(Data /*alive*/) {}
  /// Waits for the work so far, and raises any error that it met.
  virtual void wait() {}

  /// Uninitialised memory on the device.
  virtual Tensor allocate(DType dtype, const Shape& shape) = 0;
  /// Whether each tensor of a run must be an allocation of its own, for a checker to see its ends.
  virtual bool wants_exact_memory() const { return false; }
  /// Between any two of host and device. A copy to the host is complete when this returns.
  virtual void copy(const Tensor& from, const Tensor& to) = 0;

  /// Issues one call. An error names its origins.
  virtual void issue(const Call& call);
  /// Null if the device gains nothing by it.
  virtual std::unique_ptr<Recording> record(std::span<const Call> /*calls*/) { return nullptr; }

  /// The seconds that one issue of `call` takes once warm.
  virtual double time(const Call& call);
  /// Fills device memory with seeded values: floats in [-1, 1], and no index but 0.
  virtual void fill_randomly(const Tensor& tensor, uint32_t seed);
  /// |actual - expected| / |expected| over two device tensors, leaving out the elements that are
  /// finite in neither.
  virtual double relative_error(const Tensor& actual, const Tensor& expected);
};

/// How a kernel needs an operand of its anchor to lie. The planner copies one that does not.
struct Demand {
  enum class Layout : uint8_t {
    Any,
    /// `Operand::pixel_pitch` exists.
    ChannelsLast,
    /// The last axis has stride 1, and no stride is negative.
    Rows,
    /// As `Rows`, or with the last but one axis at stride 1.
    Matrix,
    /// Row-major without gaps.
    Dense,
  };
  Layout layout = Layout::Any;
  /// Stored in the precision's storage type, and at an address that never changes.
  bool internal = false;
  /// Whether it is fastest with its axes in the order of the result's. No copy is made for that.
  bool like_result = false;
};

/// How long a build looks for fast tactics. With `Low` it times none.
enum class Effort : uint8_t { Low, Normal, High };

/// What bounds the choice of tactics.
struct Search {
  Effort effort = Effort::Normal;
  /// The most scratch memory that a convolution or a product may use, in bytes.
  std::optional<int64_t> workspace;
};

struct BackendOptions {
  Precision precision = Precision::Fp32;
  /// CPU threads; by default, the cores that the process may use.
  std::optional<int> threads;
  std::shared_ptr<Cache> cache;
  Search search;
};

/// One engine's use of one device.
class Backend {
 public:
  explicit Backend(std::shared_ptr<Cache> cache) : cache_(std::move(cache)) {}
  virtual ~Backend() = default;

  virtual Device device() const = 0;
  /// For people, such as "NVIDIA H100 80GB HBM3".
  virtual std::string description() const = 0;
  /// The hardware, library versions and settings on which timings depend, for people too: the facts
  /// have "; " between them.
  virtual std::string fingerprint() const = 0;
  /// What it really computes in, which may be wider than what was asked for.
  virtual Precision precision() const = 0;
  /// The narrowest type in which it wants float32 activations stored.
  virtual DType storage() const { return storage_type(precision()); }
  /// Where that is wider than its precision: for each input of `group` and then each output,
  /// whether it may be stored in the precision's type all the same. Empty if none may.
  virtual std::vector<bool> narrowable_operands(const Group& /*group*/,
                                                const ir::Binding& /*typical*/) const {
    return {};
  }

  /// Whether its kernels are fast on the Float16 and BFloat16 tensors that a model itself declares.
  virtual bool runs_halves() const { return true; }
  /// Shows it the whole of an engine's work, before any tactic is asked for.
  virtual void expect(const ir::Graph& /*graph*/) {}

  /// Whether it has a tactic for a node. What it refuses is decomposed, or runs on the host.
  virtual bool runs(const ir::Node& node) const = 0;
  /// Constants are never copied to meet a demand: a tactic packs them.
  virtual Demand input_demand(const ir::Node& anchor, int input) const = 0;
  virtual Demand::Layout output_demand(const ir::Node& anchor) const = 0;

  /// The ways to run `group`, the likely best first for sizes near `typical`. The last must be the
  /// plainest: if there are several they are timed, and their results are held against its.
  /// `group` and `typical` outlive the tactics.
  virtual std::vector<Tactic> tactics(const Group& group, const ir::Binding& typical) = 0;
  /// The ways to run two groups as the one kernel of `joined(first, second)`, where only `second`
  /// reads the result of `first`. To have them timed, a backend ends the list with `apart`. The
  /// tactics must copy what they need of the groups.
  virtual std::vector<Tactic> joint_tactics(const Group& /*first*/, const Group& /*second*/,
                                            const ir::Binding& /*typical*/,
                                            const Tactic& /*apart*/) {
    return {};
  }

  virtual std::unique_ptr<Queue> make_queue() = 0;
  /// A host tensor's elements, for kernels to read. Thread-safe.
  virtual Tensor upload(const Tensor& tensor) = 0;
  /// The most device memory that it has held, where that is not the host's.
  virtual std::optional<int64_t> peak_device_bytes() const { return std::nullopt; }

  Cache& cache() const { return *cache_; }
  WeightStore& weights() { return weights_; }

 private:
  std::shared_ptr<Cache> cache_;
  WeightStore weights_;
};

}  // namespace conrod::plan
