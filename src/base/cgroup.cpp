#include "base/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "base/arithmetic.h"

namespace conrod {
namespace {

/// The folders of this process's group and of those above it, in version 1 or version 2.
std::vector<std::string> folders_of(const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string names = line.substr(first + 1, second - first - 1);
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos)
      continue;
    const std::string root = names.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller;
    for (std::string path = line.substr(second + 1); path.size() > 1 && path.front() == '/';
         path.resize(path.rfind('/'))) {
      folders.push_back(root + path + "/");
    }
    folders.push_back(root + "/");
  }
  return folders;
}

std::optional<int64_t> number_in(const std::string& path) {
  int64_t number = 0;
  return std::ifstream(path) >> number ? std::optional(number) : std::nullopt;
}

int64_t file_pages_in(const std::string& path, const std::string& prefix) {
  std::ifstream statistics(path);
  int64_t bytes = 0;
  std::string name;
  for (uint64_t value = 0; statistics >> name >> value;) {
    if (name == prefix + "active_file" || name == prefix + "inactive_file") bytes += value;
  }
  return bytes;
}

}  // namespace

std::optional<int64_t> cgroup_cores() {
  std::optional<int64_t> cores;
  for (const std::string& folder : folders_of("cpu")) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(folder + "cpu.max") >> quota >> period)) {
      quota = number_in(folder + "cpu.cfs_quota_us").value_or(0);
      period = number_in(folder + "cpu.cfs_period_us").value_or(0);
    }
    if (quota > 0 && period > 0) cores = std::min(cores.value_or(quota), ceil_div(quota, period));
  }
  return cores;
}

std::optional<MemoryRoom> cgroup_memory() {
  constexpr int64_t kUnlimited = int64_t{1} << 62;
  std::optional<MemoryRoom> room;
  for (const std::string& folder : folders_of("memory")) {
    const std::optional<int64_t> old = number_in(folder + "memory.limit_in_bytes");
    const int64_t limit = old ? *old : number_in(folder + "memory.max").value_or(kUnlimited);
    if (limit >= kUnlimited) continue;
    const int64_t used =
        number_in(folder + (old ? "memory.usage_in_bytes" : "memory.current")).value_or(0) -
        file_pages_in(folder + "memory.stat", old ? "total_" : "");
    if (!room) room = {limit, limit};
    room = {std::min(room->total, limit), std::min(room->free, std::max<int64_t>(0, limit - used))};
  }
  return room;
}

}  // namespace conrod
