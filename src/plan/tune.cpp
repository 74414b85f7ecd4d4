#include "plan/tune.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <memory_resource>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "base/thread_pool.h"
#include "base/unavailable.h"
#include "plan/joint.h"
#include "plan/trial.h"

namespace conrod::plan {
namespace {

struct Choice {
  Schedule* schedule;
  Step* step;
  /// In the order of the schedules and their steps.
  size_t number = 0;
  std::vector<Tactic> tactics;
  /// What the timing cache is asked. Empty if there is nothing to time.
  std::string question;
  /// Among the distinct weights of all choices.
  size_t place = 0;
  /// The size of its weights, if no earlier choice has them.
  int64_t new_bytes = 0;
};

/// The stage has `total` tasks, of which `before` are done.
void for_each_with_progress(std::string_view stage, size_t count, FunctionRef<void(size_t)> task,
                            size_t before, size_t total) {
  if (before == 0) trace(fmt::format("{}: {}", stage, total));
  std::atomic<int64_t> done = static_cast<int64_t>(before);
  ThreadPool::shared().for_each(static_cast<int64_t>(count), [&](int64_t index, int) {
    progress(stage, done, static_cast<int64_t>(total));  // only the calling thread has a listener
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
  const auto compile_entry = [&](size_t entry) {
    const auto [contest, i] = entries[entry];
    const Tactic& tactic = contests[contest]->tactics[i];
    const auto make = i + 1 < fields[contest].size() ? try_make : make_plainest;
    fields[contest][i] = {tactic.name, make(tactic, contests[contest]->step->group)};
  };
  for_each_with_progress("compiling tactics", entries.size(), compile_entry, 0, entries.size());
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

/// The host's copy of the largest constant that a step reads, or null if all are small.
const Tensor* weights_of(const Choice& choice) {
  // Steps that keep their order lie in order in memory, which is worth more than so few bytes.
  constexpr int64_t kSmallBytes = 16 << 10;
  const Tensor* largest = nullptr;
  for (const Location& input : choice.step->inputs) {
    const Tensor& value = choice.schedule->buffers[input.buffer].value;
    if (largest == nullptr || value.byte_size() > largest->byte_size()) largest = &value;
  }
  return largest != nullptr && largest->byte_size() > kSmallBytes ? largest : nullptr;
}

/// Puts the steps that share their weights next to each other, so that those are soon let go.
void order_by_weights(std::vector<Choice>& choices) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<const void*, size_t> places(&memory);
  for (Choice& choice : choices) {
    const Tensor* weights = weights_of(choice);
    const auto [entry, is_new] =
        places.try_emplace(weights != nullptr ? weights->data() : nullptr, places.size());
    choice.place = entry->second;
    if (is_new && weights != nullptr) choice.new_bytes = weights->byte_size();
  }
  std::ranges::stable_sort(choices, {}, &Choice::place);
}

/// The runs of `choices` whose kernels are made side by side. One is short enough for its groups
/// and tactics to stay in the processor's cache. And since weights are held twice while they are
/// packed, it has only a part of them, however many threads there are.
std::vector<std::span<Choice>> cut_into_batches(std::span<Choice> choices) {
  constexpr size_t kMostChoices = 1024;
  constexpr int64_t kFewBytes = 32 << 20;
  int64_t all_bytes = 0;
  for (const Choice& choice : choices) all_bytes += choice.new_bytes;
  const int64_t most_bytes = std::max(kFewBytes, all_bytes / 4);
  std::vector<std::span<Choice>> batches;
  while (!choices.empty()) {
    size_t count = 1;
    for (int64_t bytes = choices[0].new_bytes; count < std::min(choices.size(), kMostChoices);
         ++count) {
      bytes += choices[count].new_bytes;
      if (bytes > most_bytes && choices[count].new_bytes > 0) break;
    }
    batches.push_back(choices.first(count));
    choices = choices.subspan(count);
  }
  return batches;
}

/// Lets go of each constant as soon as all the kernels that read it hold their own copy, so that
/// a build does not need room for all the weights twice. Thread-safe.
class ConstantReleaser {
 public:
  explicit ConstantReleaser(Constants constants) : constants_(constants) {}

  void expect(const std::vector<Choice>& choices) {
    for (const Choice& choice : choices) {
      std::vector<int>& readers = readers_of(*choice.schedule);
      for (const Location& input : choice.step->inputs) ++readers[input.buffer];
    }
  }

  void after_kernel(Choice& choice) {
    const std::lock_guard lock(mutex_);
    Step& step = *choice.step;
    choice.tactics.clear();
    for (int i = 0; i < std::ssize(step.inputs); ++i) {
      if (constants_ == Constants::Released) step.group.inputs[i].constant.reset();
      const int buffer = step.inputs[i].buffer;
      if (!step.kernel->holds(i) || --readers_of(*choice.schedule)[buffer] > 0) continue;
      const Tensor source = std::exchange(choice.schedule->buffers[buffer].value, {});
      release_pages(source);
    }
  }

  /// Puts on the device what kernels read as they run.
  void upload_rest(Schedule& schedule, Backend& backend) {
    const std::vector<int>& readers = readers_of(schedule);
    for (size_t i = 0; i < readers.size(); ++i) {
      Buffer& buffer = schedule.buffers[i];
      if (buffer.kind != Buffer::Kind::Constant) continue;
      const Tensor source = std::exchange(buffer.value, {});
      if (readers[i] == 0) continue;
      buffer.value = backend.weights().get(source, "", [&] { return backend.upload(source); });
    }
  }

 private:
  /// For each buffer, the steps that may still read it.
  std::vector<int>& readers_of(const Schedule& schedule) {
    return readers_.try_emplace(&schedule, schedule.buffers.size()).first->second;
  }

  Constants constants_;
  std::mutex mutex_;
  std::map<const Schedule*, std::vector<int>> readers_;
};

std::string question_for(const std::vector<Tactic>& tactics, const std::string& fingerprint,
                         const std::string& work) {
  return fmt::format("ranking on {} of {} for {}", fingerprint,
                     join(tactics, ",", std::mem_fn(&Tactic::name)), work);
}

std::vector<Choice*> in_order(std::span<Choice> batch) {
  std::vector<Choice*> choices;
  for (Choice& choice : batch) choices.push_back(&choice);
  std::ranges::sort(choices, {}, &Choice::number);
  return choices;
}

void find_tactics(std::span<Choice> batch, Backend& backend, const Pins& pins) {
  const std::string fingerprint = backend.fingerprint();
  for (Choice* choice : in_order(batch)) {
    const Step& step = *choice->step;
    Backend& runner = step.wide ? *pins.wide : backend;
    choice->tactics = runner.tactics(step.group, choice->schedule->typical);
    if (step.wide) {
      for (Tactic& tactic : choice->tactics) tactic.name += " (pinned)";
    }
    if (choice->tactics.size() > 1 && is_timeable(step.group))
      choice->question = question_for(choice->tactics, fingerprint, signature(step.group));
  }
}

/// Gives a joint to each pair of steps that the backend has tactics for. Of two pairs that share a
/// step the later has it, since the step's result is usually larger than its input.
void find_joints(Schedule& schedule, Backend& backend, std::vector<Choice>& joints) {
  const std::vector<bool> hands_on = find_handovers(schedule);
  for (int64_t at = std::ssize(schedule.steps) - 1; at > 0; --at) {
    const Step& first = schedule.steps[at - 1];
    Step& second = schedule.steps[at];
    if (!hands_on[at - 1] || first.wide || second.wide) continue;
    std::vector<Tactic> tactics =
        backend.joint_tactics(first.group, second.group, schedule.typical, apart(first, second));
    if (tactics.empty()) continue;
    second.joint = std::make_shared<Step>(joint_of(first, second));
    Choice& choice =
        joints.emplace_back(Choice{&schedule, second.joint.get(), joints.size(), tactics});
    if (tactics.size() > 1) {
      choice.question = question_for(tactics, backend.fingerprint(),
                                     signature(first.group) + " into " + signature(second.group));
    } else {
      choice.tactics.push_back(apart(first, second));  // in case it cannot be made
    }
    --at;
  }
}

/// Sees to it that the cache ranks the tactics of each choice that has a question.
void rank_tactics(std::span<Choice> batch, Backend& backend) {
  std::vector<const Choice*> contests;
  std::set<std::string_view> asked;
  for (const Choice* choice : in_order(batch)) {
    if (!choice->question.empty() && asked.insert(choice->question).second &&
        !backend.cache().find(choice->question)) {
      contests.push_back(choice);
    }
  }
  if (!contests.empty()) hold_contests(contests, backend);
}

}  // namespace

void compile(const std::vector<Schedule*>& schedules, Backend& backend, const Pins& pins,
             Constants constants) {
  std::vector<Choice> choices;
  std::vector<Choice> joints;
  for (Schedule* schedule : schedules) {
    for (Step& step : schedule->steps) choices.push_back({schedule, &step, choices.size()});
    find_joints(*schedule, backend, joints);
  }
  order_by_weights(choices);
  ConstantReleaser releaser(constants);
  releaser.expect(choices);
  releaser.expect(joints);

  size_t done = 0;
  const auto make_kernels = [&](std::span<Choice> batch) {
    rank_tactics(batch, backend);
    const auto prepare = [&](size_t i) {
      make_kernel(batch[i], backend.cache());
      releaser.after_kernel(batch[i]);
    };
    for_each_with_progress("preparing kernels", batch.size(), prepare, done,
                           choices.size() + joints.size());
    done += batch.size();
  };
  // A GPU compiles as it makes kernels, so each batch would wait for its slowest.
  const std::vector<std::span<Choice>> batches =
      backend.device().is_cpu() ? cut_into_batches(choices) : std::vector{std::span(choices)};
  for (const std::span<Choice> batch : batches) {
    find_tactics(batch, backend, pins);
    make_kernels(batch);
  }
  // Last, since they are timed against the kernels of their steps.
  if (!joints.empty()) make_kernels(joints);

  for (Schedule* schedule : schedules) {
    for (Step& step : schedule->steps) {
      if (step.joint && step.joint->tactic == kApart) step.joint.reset();
    }
    releaser.upload_rest(*schedule, backend);
  }
}

}  // namespace conrod::plan
