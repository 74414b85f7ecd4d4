#include "plan/tune.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "base/thread_pool.h"
#include "base/unavailable.h"
#include "plan/trial.h"

namespace conrod::plan {
namespace {

struct Choice {
  Schedule* schedule;
  Step* step;
  std::vector<Tactic> tactics;
  /// What the timing cache is asked. Empty if there is nothing to time.
  std::string question;
  /// Among the distinct weights of all choices.
  size_t place = 0;
};

void for_each_with_progress(std::string_view stage, size_t count, FunctionRef<void(size_t)> task) {
  trace(fmt::format("{}: {}", stage, count));
  std::atomic<int64_t> done = 0;
  const auto total = static_cast<int64_t>(count);
  ThreadPool::shared().for_each(total, [&](int64_t index, int) {
    progress(stage, done, total);  // only the calling thread has a listener
    task(index);
    ++done;
  });
}

/// Null if the tactic does not apply after all.
std::unique_ptr<Kernel> try_make(const Tactic& tactic, const Group& group) {
  try {
    return tactic.make();
  } catch (const Unavailable&) {
    throw;
  } catch (const Error& error) {
    trace(fmt::format("{} does not apply to {}: {}", tactic.name, summary(group), error.what()));
    return nullptr;
  }
}

/// The others are held against the plainest, so no ranking can do without it.
std::unique_ptr<Kernel> make_plainest(const Tactic& tactic, const Group& group) {
  try {
    return tactic.make();
  } catch (const Error& error) {
    ir::fail_at(group.origins, error.what());
  }
}

/// Times the tactics of each choice, and stores their names in the cache, fastest first.
void hold_contests(const std::vector<const Choice*>& contests, Backend& backend) {
  std::vector<std::vector<Candidate>> fields;
  std::vector<std::pair<size_t, size_t>> entries;
  for (const Choice* choice : contests) {
    for (size_t i = 0; i < choice->tactics.size(); ++i) entries.emplace_back(fields.size(), i);
    fields.emplace_back(choice->tactics.size());
  }
  for_each_with_progress("compiling tactics", entries.size(), [&](size_t entry) {
    const auto [contest, i] = entries[entry];
    const Tactic& tactic = contests[contest]->tactics[i];
    const auto make = i + 1 < fields[contest].size() ? try_make : make_plainest;
    fields[contest][i] = {tactic.name, make(tactic, contests[contest]->step->group)};
  });
  const std::unique_ptr<Queue> queue = backend.make_queue();
  for (int64_t contest = 0; contest < std::ssize(contests); ++contest) {
    progress("timing tactics", contest, std::ssize(contests));
    const Choice& choice = *contests[contest];
    const auto ranking = rank_candidates(choice.step->group, fields[contest], backend, *queue);
    backend.cache().store(choice.question, join(ranking, "\n"));
    fields[contest].clear();
  }
}

/// Puts the tactics in the order of `ranking`, and drops those that it leaves out.
void follow_ranking(std::vector<Tactic>& tactics, std::string_view ranking) {
  const std::string lines = fmt::format("\n{}\n", ranking);
  const auto place = [&](const Tactic& tactic) { return lines.find("\n" + tactic.name + "\n"); };
  const Tactic plain = tactics.back();
  std::erase_if(tactics, [&](const Tactic& tactic) { return place(tactic) == std::string::npos; });
  std::ranges::sort(tactics, {}, place);
  tactics.push_back(plain);
}

void make_kernel(Choice& choice, Cache& cache) {
  Step& step = *choice.step;
  if (!choice.question.empty()) {
    follow_ranking(choice.tactics, cache.find(choice.question).value().view());
    cache.keep(choice.question);
  }
  try {
    for (const Tactic& tactic : choice.tactics) {
      const bool last = &tactic == &choice.tactics.back();
      step.kernel = last ? tactic.make() : try_make(tactic, step.group);
      step.tactic = tactic.name;
      if (step.kernel != nullptr) break;
    }
    CONROD_CHECK(step.kernel != nullptr, "there is no tactic for {}", summary(step.group));
  } catch (const Error& error) {
    ir::fail_at(step.group.origins, error.what());
  }
  step.kernel->keep();
}

/// The host's copy of the largest constant that a step reads.
const void* weights_of(const Choice& choice) {
  const Tensor* largest = nullptr;
  for (const Location& input : choice.step->inputs) {
    const Tensor& value = choice.schedule->buffers[input.buffer].value;
    if (largest == nullptr || value.byte_size() > largest->byte_size()) largest = &value;
  }
  return largest != nullptr ? largest->data() : nullptr;
}

/// Puts the steps that share their weights next to each other, so that those are soon let go.
void order_by_weights(std::vector<Choice>& choices) {
  std::map<const void*, size_t> places;
  for (Choice& choice : choices)
    choice.place = places.emplace(weights_of(choice), places.size()).first->second;
  std::ranges::stable_sort(choices, {}, &Choice::place);
}

/// Lets go of each constant as soon as all the kernels that read it hold their own copy, so that
/// a build does not need room for all the weights twice. Thread-safe.
class ConstantReleaser {
 public:
  ConstantReleaser(const std::vector<Choice>& choices, Constants constants)
      : constants_(constants) {
    for (const Choice& choice : choices) {
      for (const Location& input : choice.step->inputs) {
        ++readers_[&choice.schedule->buffers[input.buffer]];
      }
    }
  }

  void after_kernel(Choice& choice) {
    const std::lock_guard lock(mutex_);
    Step& step = *choice.step;
    choice.tactics.clear();
    for (int i = 0; i < std::ssize(step.inputs); ++i) {
      if (constants_ == Constants::Released) step.group.inputs[i].constant.reset();
      Buffer& buffer = choice.schedule->buffers[step.inputs[i].buffer];
      if (!step.kernel->holds(i) || --readers_[&buffer] > 0) continue;
      const Tensor source = std::exchange(buffer.value, {});
      release_pages({source.bytes(), source.owner()});
    }
  }

  /// Puts on the device what kernels read as they run.
  void upload_rest(Schedule& schedule, Backend& backend) {
    for (Buffer& buffer : schedule.buffers) {
      if (buffer.kind != Buffer::Kind::Constant) continue;
      const Tensor source = std::exchange(buffer.value, {});
      if (readers_[&buffer] == 0) continue;
      buffer.value = backend.weights().get(source, "", [&] { return backend.upload(source); });
    }
  }

 private:
  Constants constants_;
  std::mutex mutex_;
  std::map<const Buffer*, int> readers_;
};

}  // namespace

void compile(const std::vector<Schedule*>& schedules, Backend& backend, const Pins& pins,
             Constants constants) {
  std::vector<Choice> choices;
  const std::string fingerprint = backend.fingerprint();
  for (Schedule* schedule : schedules) {
    for (Step& step : schedule->steps) {
      Backend& runner = step.wide ? *pins.wide : backend;
      Choice choice{schedule, &step, runner.tactics(step.group, schedule->typical)};
      if (step.wide) {
        for (Tactic& tactic : choice.tactics) tactic.name += " (pinned)";
      }
      if (choice.tactics.size() > 1 && is_timeable(step.group)) {
        choice.question = fmt::format("ranking on {} of {} for {}", fingerprint,
                                      join(choice.tactics, ",", std::mem_fn(&Tactic::name)),
                                      signature(step.group));
      }
      choices.push_back(std::move(choice));
    }
  }

  std::vector<const Choice*> contests;
  std::set<std::string_view> asked;
  for (const Choice& choice : choices) {
    if (!choice.question.empty() && asked.insert(choice.question).second &&
        !backend.cache().find(choice.question)) {
      contests.push_back(&choice);
    }
  }
  if (!contests.empty()) hold_contests(contests, backend);

  order_by_weights(choices);
  ConstantReleaser releaser(choices, constants);
  for_each_with_progress("preparing kernels", choices.size(), [&](size_t i) {
    make_kernel(choices[i], backend.cache());
    releaser.after_kernel(choices[i]);
  });
  for (Schedule* schedule : schedules) releaser.upload_rest(*schedule, backend);
}

}  // namespace conrod::plan
