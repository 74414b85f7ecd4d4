#pragma once

#include <numeric>
#include <span>

#include "ir/ops.h"
#include "reference/elements.h"

namespace conrod::reference {

/// Totals of floats are kept in double, so that their length does not cost accuracy.
template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

/// One result of a `Reduce`, whose wide elements may come in several parts.
template <class T>
class Reduction {
 public:
  using Kind = ir::op::Reduce::Kind;

  /// `extreme` is the minimum or the maximum of nothing.
  Reduction(Kind kind, T extreme) : kind_(kind), best_(extreme), total_(kind == Kind::Product) {}

  void add(std::span<const T> part) {
    count_ += part.size();
    if (kind_ == Kind::Min) {
      best_ = std::accumulate(part.begin(), part.end(), best_, smaller<T>);
    } else if (kind_ == Kind::Max) {
      best_ = std::accumulate(part.begin(), part.end(), best_, larger<T>);
    } else {
      for (const T x : part) total_ = kind_ == Kind::Product ? total_ * x : total_ + x;
    }
  }

  T result() const {
    if (kind_ == Kind::Min || kind_ == Kind::Max) return best_;
    if (kind_ != Kind::Mean) return total_;
    if constexpr (std::is_integral_v<T>) return count_ == 0 ? 0 : T(total_) / T(count_);
    return total_ / count_;
  }

 private:
  Kind kind_;
  T best_;
  Total<T> total_;
  size_t count_ = 0;
};

}  // namespace conrod::reference
