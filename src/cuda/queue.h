#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "cuda/toolbox.h"

namespace conrod::cuda {

/// One launch of a kernel of ours.
struct Command {
  const Function* function = nullptr;
  std::array<unsigned, 3> grid = {1, 1, 1};
  unsigned threads = 0;
  unsigned shared_bytes = 0;
  unsigned cluster = 1;
  /// Its `Args`.
  std::vector<uint64_t> words;
  /// Its second parameter, if it has one.
  TensorMap map{};

  std::array<void*, 2> parameters() const {
    return {const_cast<uint64_t*>(words.data()), const_cast<TensorMap*>(&map)};
  }
};

/// Where launches go: onto a stream, into a graph, or into patches to one.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void launch(const Command& command) = 0;
  /// A call into one of NVIDIA's libraries. Its addresses must never change, as it cannot be
  /// patched.
  virtual void call_library(FunctionRef<void(Stream)> call) = 0;
};

void launch_on(Stream stream, const Gpu& gpu, const Command& command);

class Queue final : public plan::Queue, private Sink {
 public:
  explicit Queue(Toolbox& toolbox);
  ~Queue() override;

  static Queue& from(plan::Queue& queue) { return static_cast<Queue&>(queue); }

  void start(std::optional<uintptr_t> stream) override;
  void finish(Data alive) override;
  void wait() override;
  Tensor allocate(DType dtype, const Shape& shape) override;
  bool wants_exact_memory() const override { return memory_is_exact(); }
  void copy(const Tensor& from, const Tensor& to) override;
  void issue(const plan::Call& call) override;
  std::unique_ptr<plan::Recording> record(std::span<const plan::Call> calls) override;
  double time(const plan::Call& call) override;
  void fill_randomly(const Tensor& tensor, uint32_t seed) override;
  double relative_error(const Tensor& actual, const Tensor& expected) override;

  const Gpu& gpu() const { return toolbox_.gpu; }
  Stream stream() const { return stream_; }
  Sink& sink() { return *sink_; }
  /// Issues `call` into another sink than the stream.
  void issue_into(Sink& sink, const plan::Call& call);

  /// See `plan::Streams::dedicate`.
  void dedicate();
  bool is_dedicated() const { return dedicated_; }

  /// Where a kernel reports a fault, and the number by which it says that it was the one.
  void* fault() const { return fault_.get(); }
  uint64_t fault_site(const std::string& message);

  /// A library's handle for this queue, made on first use.
  void* handle(const char* library, FunctionRef<std::shared_ptr<void>()> make);

 private:
  struct Fault;
  struct InFlight {
    Owned<Event> done;
    Data alive;
  };

  void launch(const Command& command) override;
  void call_library(FunctionRef<void(Stream)> call) override;
  void raise_fault(bool of_this_run);
  void expect_no_capture() const;
  double seconds_of(FunctionRef<void()> work);
  /// Runs a helper kernel, made on first use.
  void run_helper(const std::string& key, FunctionRef<std::unique_ptr<plan::Kernel>()> make,
                  const ir::Binding& binding, const plan::Arguments& arguments);

  Toolbox& toolbox_;
  std::optional<Current> current_;
  Owned<Stream> own_stream_;
  Stream stream_;
  Sink* sink_ = this;
  std::shared_ptr<Pool> pool_;
  std::deque<InFlight> in_flight_;
  std::vector<Owned<Event>> spare_events_;
  bool called_library_ = false;
  bool dedicated_ = false;
  /// The caller's tensors that its graph reads and writes.
  Data captured_;

  Owned<void*> fault_;
  const ir::Origins* issuing_ = nullptr;
  std::vector<std::pair<ir::Origins, std::string>> sites_;

  std::map<std::string, std::shared_ptr<void>> handles_;
  std::map<std::string, std::unique_ptr<plan::Kernel>> helpers_;
};

}  // namespace conrod::cuda
