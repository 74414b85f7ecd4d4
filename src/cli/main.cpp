#include "base/terminal.h"
#include "command.h"
#include "console.h"
#include "engine/failure.h"

int main(int count, char** arguments) {
  using namespace conrod;
  try {
    const auto parsed = cli::parse_arguments({arguments + 1, arguments + count});
    if (const auto* answer = std::get_if<cli::ExitCode>(&parsed)) return *answer;
    const cli::Console console;
    return std::get<std::unique_ptr<cli::Command>>(parsed)->run();
  } catch (const Interrupted&) {
    write_stderr("interrupted\n");
    return 128 + stop_signal();
  } catch (const std::exception& failure) {
    write_stderr("error: " + engine::describe_failure(failure) + "\n");
    return cli::kFailed;
  }
}
