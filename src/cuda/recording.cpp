#include "cuda/recording.h"

#include <algorithm>
#include <utility>

namespace conrod::cuda {
namespace {

using Nodes = std::vector<GraphNode>;

/// Captures launches on a stream of its own, so that the caller's is never left capturing.
class Capture final : public Sink {
 public:
  explicit Capture(const Gpu& gpu) : gpu_(gpu), stream_(make_stream(gpu, /*isolated=*/true)) {
    constexpr int kRelaxed = 2;
    driver().begin_capture(stream_.get(), kRelaxed);
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  ~Capture() override {
    GraphHandle abandoned = nullptr;
    if (!ended_ && driver().end_capture.status(stream_.get(), &abandoned) == 0) {
      driver().destroy_graph.status(abandoned);
    }
  }

  void launch(const Command& command) override {
    launch_on(stream_.get(), gpu_, command);
    launched_.push_back(tails().at(0));
  }

  void call_library(FunctionRef<void(Stream)> call) override {
    // Calls share a library's handle, and with it memory that we cannot see.
    Nodes before = tails();
    before.insert(before.end(), library_tails_.begin(), library_tails_.end());
    continue_from(before);
    call(stream_.get());
    library_tails_ = tails();
  }

  /// The nodes that the next launch would follow.
  Nodes tails() const {
    int status = 0;
    const GraphNode* nodes = nullptr;
    size_t count = 0;
    driver().capture_info(stream_.get(), &status, nullptr, nullptr, &nodes, &count);
    return {nodes, nodes + count};
  }

  void continue_from(Nodes nodes) {
    constexpr unsigned kReplace = 1;
    std::ranges::sort(nodes);
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    driver().update_capture(stream_.get(), nodes.data(), nodes.size(), kReplace);
  }

  /// The nodes of our own kernels since the last time.
  Nodes take_launched() { return std::exchange(launched_, {}); }

  Owned<GraphHandle> end() {
    GraphHandle graph = nullptr;
    ended_ = true;
    driver().end_capture(stream_.get(), &graph);
    return own(gpu_, graph, driver().destroy_graph);
  }

 private:
  const Gpu& gpu_;
  Owned<Stream> stream_;
  Nodes launched_;
  Nodes library_tails_;
  bool ended_ = false;
};

/// Writes a call's launches over the nodes that it was captured as.
class Patch final : public Sink {
 public:
  Patch(GraphExec graph, const Nodes& nodes) : graph_(graph), nodes_(nodes) {}

  void launch(const Command& command) override {
    std::array<void*, 2> parameters = command.parameters();
    const KernelNodeParams params{command.function->handle,
                                  command.grid,
                                  {command.threads, 1, 1},
                                  command.shared_bytes,
                                  parameters.data()};
    driver().patch_node(graph_, nodes_.at(next_++), &params);
  }

  void call_library(FunctionRef<void(Stream)> /*call*/) override {}

 private:
  GraphExec graph_;
  const Nodes& nodes_;
  size_t next_ = 0;
};

class Graph final : public plan::Recording {
 public:
  Graph(Queue& queue, std::span<const plan::Call> calls) : queue_(queue) {
    Capture capture(queue.gpu());
    std::vector<Nodes> tails;
    Nodes all_tails;

    for (const plan::Call& call : calls) {
      Nodes before;
      for (const int earlier : call.after)
        before.insert(before.end(), tails[earlier].begin(), tails[earlier].end());
      capture.continue_from(before);
      queue.issue_into(capture, call);
      Nodes launched = capture.take_launched();
      if (call.external) patches_.push_back({tails.size(), std::move(launched), call.arguments});
      tails.push_back(capture.tails());
      all_tails.insert(all_tails.end(), tails.back().begin(), tails.back().end());
    }
    capture.continue_from(all_tails);  // a capture ends only once its branches have joined
    graph_ = capture.end();
    GraphExec executable = nullptr;
    driver().instantiate(&executable, graph_.get(), 0);
    executable_ = own(queue.gpu(), executable, driver().destroy_graph_exec);
  }

  void replay(std::span<const plan::Call> calls, bool moved) override {
    // A graph cannot be launched into a capture, so the caller's gets the kernels one by one.
    if (queue_.is_dedicated()) {
      for (const plan::Call& call : calls) queue_.issue(call);
      return;
    }
    for (Patchable& patchable : patches_) {
      const plan::Call& call = calls[patchable.call];
      if (!moved || (call.arguments.inputs == patchable.arguments.inputs &&
                     call.arguments.outputs == patchable.arguments.outputs)) {
        continue;
      }
      Patch patch(executable_.get(), patchable.nodes);
      queue_.issue_into(patch, call);
      patchable.arguments = call.arguments;
    }
    driver().launch_graph(executable_.get(), queue_.stream());
  }

 private:
  struct Patchable {
    size_t call;
    Nodes nodes;
    /// What the graph holds now.
    plan::Arguments arguments;
  };

  Queue& queue_;
  std::vector<Patchable> patches_;
  /// Patches name its nodes.
  Owned<GraphHandle> graph_;
  Owned<GraphExec> executable_;
};

}  // namespace

std::unique_ptr<plan::Recording> record_graph(Queue& queue, std::span<const plan::Call> calls) {
  return std::make_unique<Graph>(queue, calls);
}

}  // namespace conrod::cuda
