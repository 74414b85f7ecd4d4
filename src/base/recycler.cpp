#include "base/recycler.h"

#include <algorithm>
#include <bit>
#include <list>
#include <set>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/fork.h"

namespace conrod {
namespace {

constexpr int64_t kFewestBytes = 128 << 10;
constexpr int64_t kMostIdleBytes = 256 << 20;

}  // namespace

class Recycler::Store {
 public:
  struct Block {
    int64_t bytes;
    std::shared_ptr<void> memory;
  };
  /// Lists, so that a dying tensor hands its memory over without allocating.
  using Blocks = std::list<Block>;

  /// Every store, under one lock. Never destroyed, since tensors may die after `main` has ended.
  struct All {
    ForkSafeMutex mutex;
    std::set<Store*> stores;
  };
  static All& all() {
    static auto* const instance = new All;
    return *instance;
  }

  Store() {
    const std::lock_guard lock(all().mutex);
    all().stores.insert(this);
  }
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store() {
    const std::lock_guard lock(all().mutex);
    all().stores.erase(this);
  }

  static bool release_all() {
    Blocks dropped;
    const std::lock_guard lock(all().mutex);
    for (Store* store : all().stores) store->shrink_to(0, dropped);
    return !dropped.empty();
  }

  /// One idle block of that size, or else a new one in place of as many idle bytes. So what is idle
  /// and what is alive never add up to more than was once alive.
  Blocks take(int64_t bytes) {
    Blocks taken;
    {
      const std::lock_guard lock(all().mutex);
      if (const auto fit = std::ranges::find(idle_, bytes, &Block::bytes); fit != idle_.end()) {
        move_out(fit, taken);
        return taken;
      }
      shrink_to(idle_bytes_ - bytes, taken);
    }
    taken.clear();
    taken.push_back({bytes, allocate(bytes)});
    return taken;
  }

  /// Leaves in `block` what has no room.
  void give(Blocks& block) {
    const std::lock_guard lock(all().mutex);
    idle_bytes_ += block.front().bytes;
    idle_.splice(idle_.begin(), block);
    shrink_to(kMostIdleBytes, block);
  }

 private:
  void move_out(Blocks::iterator block, Blocks& to) {
    idle_bytes_ -= block->bytes;
    to.splice(to.end(), idle_, block);
  }

  void shrink_to(int64_t bytes, Blocks& dropped) {
    while (!idle_.empty() && idle_bytes_ > bytes) move_out(std::prev(idle_.end()), dropped);
  }

  /// The latest first.
  Blocks idle_;
  int64_t idle_bytes_ = 0;
};

bool Recycler::release_all() { return Store::release_all(); }

Tensor Recycler::make(DType dtype, const Shape& shape) {
  const int64_t bytes = checked_mul(element_count(shape), size_of(dtype));
  if (dtype == DType::String || bytes < kFewestBytes || bytes > kMostIdleBytes)
    return {dtype, shape};
  if (store_ == nullptr) store_ = std::make_shared<Store>();
  // Sizes come in steps, so that a block also serves a cache of keys that has grown by a token.
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 16);
  Store::Blocks block = store_->take(round_up(bytes, step));
  void* data = block.front().memory.get();
  auto give_back = [block = std::move(block), home = std::weak_ptr(store_)](void*) mutable {
    if (const auto store = home.lock()) store->give(block);
    block.clear();
  };
  return {dtype, shape, data, std::shared_ptr<void>(data, std::move(give_back))};
}

}  // namespace conrod
