#pragma once

#include "tools/check/survey.h"

namespace conrod::tools {

/// Questions about how a node uses its operator. What is not known counts as harmless.
class Use {
 public:
  explicit Use(const Site& site) : site_(site), node_(*site.node), block_(*site.block) {}

  bool has_input(size_t i) const { return i < node_.inputs.size() && !node_.inputs[i].empty(); }
  bool has_second_output() const;
  std::optional<ir::Type> type(size_t i) const;
  /// -1 if it is not known.
  int rank(size_t i) const { return type(i) ? type(i)->rank() : -1; }
  bool is_integer(size_t i) const { return type(i) && conrod::is_integer(type(i)->dtype); }
  bool has_free_axis(size_t i) const { return type(i) && !ir::is_static(type(i)->shape); }

  /// Whether an input is given by a node, and not spelt out in the file.
  bool is_computed(size_t i) const;
  /// Whether only a run can tell its elements.
  bool varies(size_t i) const;
  /// A constant input's elements.
  std::vector<double> values(size_t i) const;
  bool has_nonzero(size_t i) const;

  template <class T>
  T attribute(std::string_view name, T fallback = {}) const {
    const auto found = node_.attributes.find(name);
    const T* value =
        found != node_.attributes.end() ? std::get_if<T>(&found->second.value) : nullptr;
    return value != nullptr ? *value : fallback;
  }
  int64_t number(std::string_view name, int64_t fallback = 0) const {
    return attribute(name, fallback);
  }
  std::string text(std::string_view name, std::string fallback = "") const {
    return attribute(name, std::move(fallback));
  }
  bool has_attribute(std::string_view name) const { return node_.attributes.contains(name); }

  // If.
  bool branches_differ_in_rank() const;
  bool branches_do_not_broadcast() const;
  bool branches_share_a_name() const;

  // Loop.
  bool carries_a_changing_shape() const;
  bool stacks_an_unknown_count() const;

 private:
  bool any_branch_results(bool (*differ)(const ir::Type&, const ir::Type&)) const;

  const Site& site_;
  const onnx::Node& node_;
  const Block& block_;
};

}  // namespace conrod::tools
