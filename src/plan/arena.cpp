#include "plan/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/arithmetic.h"
#include "base/function_ref.h"

namespace conrod::plan {
namespace {

constexpr int64_t kGranule = 256;
using Edges = std::vector<std::vector<int>>;

/// Which steps must have finished before each step starts.
class Ancestry {
 public:
  /// Drops from `edges` those that others imply.
  explicit Ancestry(Edges& edges) : words_(edges.size() / 64 + 1), bits_(edges.size() * words_) {
    for (int step = 0; step < std::ssize(edges); ++step) {
      std::ranges::sort(edges[step], std::greater());
      std::vector<int> direct;
      for (const int earlier : edges[step]) {
        if (precedes(earlier, step)) continue;
        direct.push_back(earlier);
        for (size_t i = 0; i < words_; ++i) bits_[step * words_ + i] |= bits_[earlier * words_ + i];
        bits_[step * words_ + earlier / 64] |= uint64_t{1} << (earlier % 64);
      }
      edges[step] = std::move(direct);
    }
  }

  bool precedes(int earlier, int later) const {
    return (bits_[later * words_ + earlier / 64] >> (earlier % 64) & 1U) != 0;
  }

 private:
  size_t words_;
  std::vector<uint64_t> bits_;
};

void drop_implied(Edges& edges) { const Ancestry dropping(edges); }

std::vector<int> touchers(const Tenant& tenant) {
  std::vector<int> steps = tenant.writers;
  steps.insert(steps.end(), tenant.readers.begin(), tenant.readers.end());
  return steps;
}

int last_use(const Tenant& tenant) {
  return std::max(tenant.writers.back(), tenant.readers.empty() ? 0 : tenant.readers.back());
}

bool ends_before(const Tenant& a, const Tenant& b) { return last_use(a) < b.writers.front(); }

int64_t room_for(const Tenant& tenant) {
  return round_up(checked_add(tenant.bytes, kGranule) - kGranule, kGranule);
}

using HandsOver = FunctionRef<bool(const Tenant&, const Tenant&)>;

/// Largest first, each at the lowest offset that is free of those it cannot share with. One that
/// would so pass the `budget` shares with any whose use ends before its own starts, or the reverse.
ArenaLayout pack(const std::vector<Tenant>& tenants, HandsOver hands_over,
                 int64_t budget = INT64_MAX) {
  std::vector<int> order(tenants.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int i) { return !takes_room(tenants[i]); });
  std::ranges::stable_sort(order, std::greater(), [&](int i) { return tenants[i].bytes; });

  ArenaLayout layout{std::vector<int64_t>(tenants.size())};
  const auto offset_of = [&](int i) { return layout.offsets[i]; };
  std::vector<int> placed;
  const auto lowest_offset = [&](const Tenant& tenant, HandsOver shares) {
    int64_t offset = 0;
    for (const int other : placed) {
      if (offset + room_for(tenant) <= offset_of(other)) break;
      if (shares(tenant, tenants[other]) || shares(tenants[other], tenant)) continue;
      offset = std::max(offset, offset_of(other) + room_for(tenants[other]));
    }
    return offset;
  };
  for (const int i : order) {
    const int64_t bytes = room_for(tenants[i]);
    int64_t offset = lowest_offset(tenants[i], hands_over);
    if (offset > budget - bytes) offset = lowest_offset(tenants[i], &ends_before);
    layout.offsets[i] = offset;
    layout.bytes = std::max(layout.bytes, checked_add(offset, bytes));
    placed.insert(std::ranges::upper_bound(placed, offset, {}, offset_of), i);
  }
  return layout;
}

/// The free stretches of an arena that grows at its end.
class Vacancies {
 public:
  /// The smallest that is large enough.
  int64_t take(int64_t bytes) {
    const auto fitting = by_size_.lower_bound({bytes, 0});
    if (fitting == by_size_.end()) return std::exchange(end_, checked_add(end_, bytes));
    const auto [size, offset] = *fitting;
    remove(offset);
    if (size > bytes) add(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (sizes_.contains(offset + bytes)) bytes += remove(offset + bytes);
    if (const auto next = sizes_.lower_bound(offset); next != sizes_.begin()) {
      if (const auto [start, size] = *std::prev(next); start + size == offset) {
        offset = start;
        bytes += remove(start);
      }
    }
    offset + bytes == end_ ? void(end_ = offset) : add(offset, bytes);
  }

  int64_t end() const { return end_; }

 private:
  void add(int64_t offset, int64_t bytes) {
    sizes_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  int64_t remove(int64_t offset) {
    const int64_t bytes = sizes_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<int64_t, int64_t> sizes_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

/// Less tight than `pack`, but about linear in the number of tenants. The steps run one by one.
ArenaLayout pack_in_order(const std::vector<Tenant>& tenants, int steps, bool side_by_side) {
  Edges arriving(steps);
  Edges leaving(steps);
  for (int i = 0; i < std::ssize(tenants); ++i) {
    if (!takes_room(tenants[i])) continue;
    arriving[tenants[i].writers.front()].push_back(i);
    leaving[last_use(tenants[i])].push_back(i);
  }
  ArenaLayout layout{std::vector<int64_t>(tenants.size())};
  layout.after.resize(steps);
  Vacancies vacancies;
  for (int step = 0; step < steps; ++step) {
    for (const int i : arriving[step]) layout.offsets[i] = vacancies.take(room_for(tenants[i]));
    layout.bytes = std::max(layout.bytes, vacancies.end());
    for (const int i : leaving[step]) vacancies.give_back(layout.offsets[i], room_for(tenants[i]));
    if (side_by_side && step > 0) layout.after[step] = {step - 1};
  }
  return layout;
}

Edges data_edges(const std::vector<Tenant>& tenants, int steps) {
  Edges edges(steps);
  for (const Tenant& tenant : tenants) {
    for (const int reader : tenant.readers) {
      for (const int writer : tenant.writers) {
        if (writer < reader) edges[reader].push_back(writer);
      }
    }
  }
  return edges;
}

/// Whoever writes into memory must wait for all who used it before.
void add_reuse_edges(const std::vector<Tenant>& tenants, const ArenaLayout& layout, Edges& edges) {
  for (size_t a = 0; a < tenants.size(); ++a) {
    if (!takes_room(tenants[a])) continue;
    const std::vector<int> users = touchers(tenants[a]);
    for (size_t b = 0; b < tenants.size(); ++b) {
      if (!takes_room(tenants[b]) || !ends_before(tenants[a], tenants[b]) ||
          layout.offsets[a] >= layout.offsets[b] + tenants[b].bytes ||
          layout.offsets[b] >= layout.offsets[a] + tenants[a].bytes) {
        continue;
      }
      for (const int writer : tenants[b].writers) {
        edges[writer].insert(edges[writer].end(), users.begin(), users.end());
      }
    }
  }
}

}  // namespace

ArenaLayout lay_out_arena(const std::vector<Tenant>& tenants, int steps, bool side_by_side) {
  // What follows compares each tenant with each.
  constexpr int kMostCompared = 8192;
  if (steps > kMostCompared) return pack_in_order(tenants, steps, side_by_side);
  ArenaLayout layout = pack(tenants, &ends_before);
  if (!side_by_side) {
    layout.after.resize(steps);
    return layout;
  }
  Edges edges = data_edges(tenants, steps);
  const Ancestry ancestry(edges);
  const auto is_ordered = [&](const Tenant& a, const Tenant& b) {
    const auto before_all = [&](int step) {
      return std::ranges::all_of(b.writers,
                                 [&](int writer) { return ancestry.precedes(step, writer); });
    };
    return std::ranges::all_of(a.readers, before_all) && std::ranges::all_of(a.writers, before_all);
  };
  // Steps can overlap only where they share no memory, which is worth a little more of it.
  const int64_t least = steps > 0 ? std::ranges::max(live_bytes(tenants, steps)) : 0;
  const int64_t most = std::max({layout.bytes, least + least / 5, kGranule * 256});
  for (const int64_t budget : {most, least}) {
    if (ArenaLayout roomy = pack(tenants, is_ordered, budget); roomy.bytes <= most) {
      layout = std::move(roomy);
      break;
    }
  }
  add_reuse_edges(tenants, layout, edges);
  drop_implied(edges);
  layout.after = std::move(edges);
  return layout;
}

std::vector<int64_t> live_bytes(const std::vector<Tenant>& tenants, int steps) {
  std::vector<int64_t> changes(steps + 1);
  for (const Tenant& tenant : tenants) {
    if (!takes_room(tenant)) continue;
    changes[tenant.writers.front()] += tenant.bytes;
    changes[last_use(tenant) + 1] -= tenant.bytes;
  }
  changes.pop_back();
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

}  // namespace conrod::plan
