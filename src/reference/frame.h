#pragma once

#include <array>
#include <span>

#include "ir/graph.h"
#include "reference/trips.h"

namespace conrod::reference {

/// The places in which an `Interpreter` keeps one graph's values and symbols. They serve run after
/// run, so that only the first allocates them. A frame whose run failed must be dropped.
class Frame {
 public:
  /// Whether small results that follow from sizes alone are kept for as long as those sizes are.
  enum class Sizes : uint8_t { Recomputed, Remembered };

  struct Slot;
  /// Where a value is found, and whether nothing reads it later.
  struct Source {
    Slot* slot;
    int index;
    bool is_last;
  };
  /// All that belongs to one node.
  struct Slot {
    const ir::Node* node = nullptr;
    std::vector<Source> sources;
    Data arguments;
    Data results;
    std::vector<bool> is_read;

    /// If its results are remembered: the sizes that they were computed for, and when.
    bool is_remembered = false;
    ir::Binding sizes;
    int64_t computed_at = 0;
    /// They stay lent for long, so they must not use up the frame's spares.
    Spares own_spares;

    /// For control flow.
    std::array<std::unique_ptr<Frame>, 2> inner;
    Data trip_results;
    std::vector<Trips> stacks;
    /// Room for the shape of a result.
    Shape shape;
  };

  /// The graph and the spares must outlive it.
  Frame(const ir::Graph& graph, Spares& spares, Sizes sizes);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  /// Whether it is meant to serve many runs.
  bool is_lasting() const { return sizes_ == Sizes::Remembered; }
  Spares& spares() const { return spares_; }
  /// In the order of the graph's nodes, and of its inputs.
  std::span<Slot> slots() { return slots_; }
  std::span<Slot* const> inputs() const { return inputs_; }
  /// The frame of `graph`, which is the first or the second subgraph of the slot's node.
  Frame& inner(Slot& slot, int number, const ir::Graph& graph) const;

  const ir::Binding& binding() const { return binding_; }
  /// Forgets every symbol but those of `outer`.
  void reset_binding(const ir::Binding& outer);
  void bind(const std::string& name, int64_t value);

  /// Whether the slot's results are those of an earlier run, and still right.
  bool remembers(const Slot& slot) const;
  /// These two bracket the work of a node. Each value is let go after its last use.
  static void fetch_arguments(Slot& slot);
  void keep_results(Slot& slot);
  void fetch_outputs(Data& outputs) const;

 private:
  Spares& spares_;
  Sizes sizes_;
  std::vector<Slot> slots_;
  std::vector<Slot*> inputs_;
  std::vector<Source> outputs_;
  ir::Binding binding_;
  /// The entries of symbols that are not bound now, for their memory.
  ir::Binding unbound_;
  int64_t clock_ = 0;
};

}  // namespace conrod::reference
