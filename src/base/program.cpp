#include "base/program.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/report.h"

namespace conrod {
namespace {

int wait_for(pid_t process) {
  int status = 0;
  while (waitpid(process, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

}  // namespace

std::unique_ptr<Program> Program::start(std::vector<std::string> arguments) {
  const auto check = [&](int error) {
    CONROD_CHECK(error == 0, "cannot start {}: {}", arguments.front(),
                 std::generic_category().message(error));
  };
  std::unique_ptr<Program> program(new Program);
  // A file, since a second pipe that nobody reads would fill and stall the program.
  program->errors_ = memfd_create("errors", MFD_CLOEXEC);
  std::array<int, 2> ends{};
  if (program->errors_ < 0 || pipe2(ends.data(), O_CLOEXEC) != 0) check(errno);
  program->output_ = ends[0];

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, program->errors_, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  std::vector<char*> words;
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  pid_t process = -1;
  const int error = posix_spawnp(&process, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error == ENOENT) return nullptr;
  check(error);
  program->process_ = process;
  return program;
}

Program::~Program() {
  if (process_ > 0) {
    kill(process_, SIGKILL);
    wait_for(process_);
  }
  if (output_ >= 0) close(output_);
  if (errors_ >= 0) close(errors_);
}

bool Program::read(std::span<char> bytes) {
  constexpr int kPatienceMs = 100;
  while (!bytes.empty()) {
    pollfd waiting = {.fd = output_, .events = POLLIN};
    if (poll(&waiting, 1, kPatienceMs) <= 0) {
      check_interrupt();
      continue;
    }
    const ssize_t got = ::read(output_, bytes.data(), bytes.size());
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    if (got > 0) bytes = bytes.subspan(got);
  }
  return true;
}

Program::Ending Program::finish() {
  close(std::exchange(output_, -1));
  const int status = wait_for(std::exchange(process_, -1));
  // Ctrl-C reaches the program too, and is no failure of its own.
  check_interrupt();
  std::string complaints(4096, '\0');
  complaints.resize(std::max<ssize_t>(0, pread(errors_, complaints.data(), complaints.size(), 0)));
  return {WIFEXITED(status) && WEXITSTATUS(status) == 0, complaints};
}

}  // namespace conrod
