#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "base/arithmetic.h"
#include "base/fork.h"
#include "base/report.h"
#include "base/system.h"

namespace conrod {
namespace {

using Work = FunctionRef<void(ThreadPool::Claims&)>;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Waits for `value` to change: by spinning for about a millisecond, and then asleep.
void await_change(const std::atomic<uint32_t>& value, uint32_t old) {
  constexpr int kSpins = 1 << 15;
  for (int spin = 0; spin < kSpins; ++spin) {
    if (value.load(std::memory_order_acquire) != old) return;
    relax();
  }
  value.wait(old, std::memory_order_acquire);
}

}  // namespace

class ThreadPool::Crew {
 public:
  explicit Crew(int size) : shares_(size) {
    try {
      for (int worker = 1; worker < size; ++worker) {
        threads_.emplace_back([this, worker] { serve(worker); });
      }
    } catch (const std::system_error& error) {
      // Those that did start take the others' shares.
      trace(fmt::format("only {} of {} threads started: {}", threads_.size() + 1, size,
                        error.what()));
    }
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  ~Crew() {
    stopping_ = true;
    announce();
    for (std::thread& thread : threads_) thread.join();
  }

  bool inherited() const { return fork_depth_ != fork_depth(); }

  /// False, with nothing done, if the crew cannot take the job.
  bool try_run(int64_t count, int shares, Work job) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    work_ = &job;
    open_shares_ = std::span(shares_).first(shares);
    for (int i = 0; i < shares; ++i) {
      shares_[i].next.store(ceil_div(count * i, shares), std::memory_order_relaxed);
      shares_[i].end = ceil_div(count * (i + 1), shares);
    }
    attendance_.store(kOpen, std::memory_order_release);
    announce();
    work(0);
    // Only those who joined are waited for, so a sleeping or descheduled thread delays nothing.
    for (uint32_t left = attendance_.fetch_and(~kOpen) & ~kOpen; left != 0; left = attendance_) {
      await_change(attendance_, left);
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    failed_.store(false, std::memory_order_relaxed);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  static constexpr uint32_t kOpen = 1U << 31U;

  void announce() {
    ++job_;
    job_.notify_all();
  }

  bool join_job() {
    uint32_t seen = attendance_;
    while ((seen & kOpen) != 0) {
      if (attendance_.compare_exchange_weak(seen, seen + 1)) return true;
    }
    return false;
  }

  void serve(int worker) {
    for (uint32_t job = 0;;) {
      await_change(job_, job);
      job = job_;
      if (stopping_) return;
      if (!join_job()) continue;
      work(worker);
      if (--attendance_ == 0) attendance_.notify_one();
    }
  }

  void work(int worker) {
    try {
      Claims claims(open_shares_, worker);
      (*work_)(claims);
    } catch (...) {
      for (Share& share : open_shares_) share.next = share.end;
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  const int fork_depth_ = fork_depth();
  std::vector<std::thread> threads_;
  std::vector<Share> shares_;
  std::span<Share> open_shares_;
  const Work* work_ = nullptr;
  std::exception_ptr error_;
  std::atomic<bool> busy_ = false;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<uint32_t> job_ = 0;
  /// The threads at work on the job, and `kOpen` while more may join.
  alignas(64) std::atomic<uint32_t> attendance_ = 0;
};

std::optional<int64_t> ThreadPool::Claims::next() {
  if (worker_ == 0) check_interrupt();
  for (; emptied_ < shares_.size(); ++emptied_) {
    Share& share = shares_[(worker_ + emptied_) % shares_.size()];
    if (share.next.load(std::memory_order_relaxed) >= share.end) continue;
    const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
    if (index < share.end) return index;
  }
  return std::nullopt;
}

ThreadPool::ThreadPool(int threads) : size_(std::max(threads, 1)), crew_(new Crew(size_)) {}

ThreadPool::~ThreadPool() {
  // Threads that exist only in the parent process cannot be joined.
  if (Crew* crew = crew_; !crew->inherited()) delete crew;
}

ThreadPool::Crew& ThreadPool::crew() {
  Crew* crew = crew_.load(std::memory_order_acquire);
  if (!crew->inherited()) return *crew;
  auto fresh = std::make_unique<Crew>(size_);
  return crew_.compare_exchange_strong(crew, fresh.get()) ? *fresh.release() : *crew;
}

ThreadPool& ThreadPool::shared() {
  static auto* pool = new ThreadPool(usable_cores());  // never joined: exit must not wait
  return *pool;
}

void ThreadPool::for_each(int64_t count, FunctionRef<void(int64_t, int)> task) {
  const auto work = [&](Claims& claims) {
    while (const auto index = claims.next()) task(*index, claims.worker());
  };
  if (count > 1 && size_ > 1 && crew().try_run(count, 1, work)) return;
  share(count, /*alone=*/true, work);
}

void ThreadPool::share(int64_t count, bool alone, Work work) {
  if (!alone && count > 1 && size_ > 1 && crew().try_run(count, size_, work)) return;
  Share whole{.end = count};
  Claims claims({&whole, 1}, 0);
  work(claims);
}

void ThreadPool::for_ranges(int64_t count, int64_t grain,
                            FunctionRef<void(int64_t, int64_t)> task) {
  constexpr int64_t kMostGrains = 1024;  // so that even a huge job can be interrupted
  const int64_t least = std::max<int64_t>(1, grain);
  const int64_t step =
      std::max(least, std::min(ceil_div(count, int64_t{4} * size_),
                               std::min(least, INT64_MAX / kMostGrains) * kMostGrains));
  for_each(ceil_div(count, step),
           [&](int64_t i, int) { task(i * step, std::min(count, (i + 1) * step)); });
}

}  // namespace conrod
