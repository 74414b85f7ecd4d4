#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/cgroup.h"
#include "base/recycler.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/unavailable.h"

namespace conrod {
namespace {

constexpr int64_t kHugePage = int64_t{2} << 20;
/// Asking the system takes a small part of the time that filling so many bytes does.
constexpr int64_t kWorthAsking = int64_t{64} << 20;

std::atomic<int64_t> allocated = 0;

[[noreturn]] void run_out(int64_t bytes, std::string_view room) {
  throw Unavailable(
      fmt::format("out of memory: {} more were needed, {}\n  use smaller inputs, or more memory",
                  human_bytes(bytes), room));
}

std::optional<MemoryRoom> machine_memory() {
  std::ifstream info("/proc/meminfo");
  MemoryRoom room;
  bool known = false;
  int64_t kilobytes = 0;
  for (std::string name, unit; info >> name >> kilobytes && std::getline(info, unit);) {
    if (name == "MemTotal:" || name == "SwapTotal:") room.total += kilobytes * 1024;
    if (name == "MemAvailable:" || name == "SwapFree:") room.free += kilobytes * 1024;
    known |= name == "MemAvailable:";
  }
  return known ? std::optional(room) : std::nullopt;
}

void check_system(int64_t bytes) {
  for (const std::optional<MemoryRoom>& room : {machine_memory(), cgroup_memory()}) {
    if (!room) continue;
    // The system does not count blocks that are still untouched.
    const int64_t free = std::clamp<int64_t>(room->total - allocated, 0, room->free);
    if (bytes <= free) continue;
    run_out(bytes,
            fmt::format("and {} of {} are free", human_bytes(free), human_bytes(room->total)));
  }
}

/// Many small blocks add up, so the system is asked whenever the total passes a mark.
void check_room(int64_t bytes) {
  static const std::optional<int64_t> limit = bytes_setting("CONROD_MEMORY_LIMIT");
  const int64_t held = allocated.load(std::memory_order_relaxed);
  if (!limit) {
    if (bytes >= kWorthAsking - held % kWorthAsking) check_system(bytes);
  } else if (bytes > *limit - held) {
    run_out(bytes, fmt::format("and {} of the {} that CONROD_MEMORY_LIMIT allows are in use",
                               human_bytes(held), human_bytes(*limit)));
  }
}

std::shared_ptr<void> allocate_now(int64_t bytes) {
  check_room(bytes);
  const int64_t padded =
      round_up(checked_add(bytes, kHugePage) - kHugePage + kAlignment, kAlignment);
  // Large blocks bypass malloc, so that releasing one returns it to the system.
  const bool large = padded >= kHugePage;
  void* memory =
      large ? mmap(nullptr, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
            : std::aligned_alloc(kAlignment, padded);
  if (memory == nullptr || memory == MAP_FAILED) run_out(bytes, "which the system refused");
  if (large) madvise(memory, padded, MADV_HUGEPAGE);
  allocated.fetch_add(padded, std::memory_order_relaxed);
  return {memory, [padded](void* block) {
            padded >= kHugePage ? void(munmap(block, padded)) : std::free(block);
            allocated.fetch_sub(padded, std::memory_order_relaxed);
          }};
}

template <class Request>
auto making_room(Request request) {
  try {
    return request();
  } catch (const Unavailable&) {
    if (!Recycler::release_all()) throw;
  }
  return request();
}

}  // namespace

void check_memory(int64_t count, int64_t item_bytes) {
  const int64_t bytes = checked_mul(count, item_bytes);
  making_room([=] { check_room(bytes); });
}

std::shared_ptr<void> allocate(int64_t bytes) {
  return making_room([=] { return allocate_now(bytes); });
}

}  // namespace conrod
