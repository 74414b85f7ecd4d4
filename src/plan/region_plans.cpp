#include "plan/region_plans.h"

#include <algorithm>

namespace conrod::plan {

std::shared_ptr<const Program> RegionPlans::get(const std::shared_ptr<const ir::Region>& region,
                                                const Data& inputs) {
  constexpr size_t kMostPlans = 64;
  const std::string key = region->key(inputs);
  const auto is_wanted = [&](const Entry& entry) {
    return entry.region == region && entry.key == key;
  };
  // Planning takes long, so other runs go on meanwhile. Of two like plans, the first is kept.
  std::list<Entry> spare;
  std::unique_lock lock(mutex_);
  if (std::ranges::none_of(entries_, is_wanted)) {
    lock.unlock();
    ir::Graph graph = region->lower(inputs);
    prepare_(graph);
    spare.push_back(
        {region, key,
         std::make_shared<Program>(std::move(graph), backend_, pins_, ir::Binding(), constants_)});
    lock.lock();
  }
  const auto found = std::ranges::find_if(entries_, is_wanted);
  found != entries_.end() ? entries_.splice(entries_.begin(), entries_, found)
                          : entries_.splice(entries_.begin(), spare);
  if (entries_.size() > kMostPlans) spare.splice(spare.end(), entries_, --entries_.end());
  return entries_.front().program;
}

}  // namespace conrod::plan
