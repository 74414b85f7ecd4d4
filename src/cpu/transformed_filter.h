#pragma once

#include <memory>
#include <vector>

#include "cpu/packing.h"
#include "cpu/recipe.h"
#include "cpu/scheme.h"

namespace conrod::cpu {

/// A convolution's constant filter, with a Winograd transform applied along some of its axes. It
/// is packed as one matrix, with `kept()` rows for each term of the transform.
class TransformedFilter {
 public:
  /// Whether the convolution has one group, and weights that can be transformed once for all.
  static bool serves(const Problem& typical);
  /// The `Machine::large_filter` that bounds the memory which transforms add to `graph`. Small
  /// filters come first, since they do the most work for their size.
  static int64_t least_large_size(const ir::Graph& graph);

  /// `kept` and `transformed` share out the axes 1 to 4 of the filter as `as_filter` gives it. The
  /// matrices are [term][tap].
  TransformedFilter(const Problem& problem, const std::vector<int>& kept,
                    const std::vector<int>& transformed, Matrix filter, Matrix unfilter);

  int64_t kept() const { return kept_; }
  /// The floats of the filter as it was given.
  int64_t plain_size() const { return order_.count() * packing_.columns(); }
  const Packing& packing() const { return packing_; }
  bool is_affordable(const Machine& machine) const {
    return plain_size() < machine.large_filter || std::ssize(filter_) <= 2 * taps();
  }

  Tensor pack(Machine& machine, const float* weights) const;
  /// The row-major filter that was packed, to within rounding.
  std::vector<float> unpack(const float* packed) const;

 private:
  int64_t taps() const { return std::ssize(filter_.front()); }
  /// A kept position within a panel.
  struct Row {
    int64_t column, width, position;
  };
  void for_rows(int64_t strip, FunctionRef<void(const Row&)> visit) const;

  View view_;
  /// The kept positions and, inside them, the taps: in the source, and in a row-major filter.
  Loops order_;
  Matrix filter_;
  Matrix unfilter_;
  int64_t kept_;
  Packing packing_;
};

/// A job that multiplies by a transformed filter.
class TransformingJob : public Job {
 protected:
  TransformingJob(const Problem& problem, const TransformedFilter& filter);

  /// False if a result is not finite.
  virtual bool convolve(const plan::Arguments& arguments) const = 0;

  const Packing& packing_;
  const float* packed_;

 private:
  void compute(const plan::Arguments& arguments) const final;

  const TransformedFilter& filter_;
  const plan::Group& group_;
  ir::Binding binding_;
};

/// The recipe for a job whose constructor takes a problem and `design`, which has a `filter`.
template <class Launch, class Design>
Recipe transforming_recipe(const std::string& name, Machine& machine,
                           const std::shared_ptr<Design>& design, double cycles) {
  return {
      .name = name,
      .bind =
          [design](const Problem& problem) { return std::make_unique<Launch>(problem, *design); },
      .fuses = true,
      .pack = [design,
               &machine](const float* first) { return design->filter.pack(machine, first); },
      .cycles = cycles};
}

}  // namespace conrod::cpu
