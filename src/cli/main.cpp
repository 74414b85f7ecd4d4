#include "arguments.h"
#include "base/terminal.h"
#include "console.h"
#include "engine/failure.h"

int main(int count, char** arguments) {
  using namespace conrod;
  try {
    const auto parsed = cli::parse_arguments(count, arguments);
    const auto* request = std::get_if<cli::Request>(&parsed);
    if (request == nullptr) return std::get<cli::ExitCode>(parsed);
    cli::Console console;
    request->command(*request);
    return cli::kDone;
  } catch (const Interrupted&) {
    write_stderr("interrupted\n");
    return 128 + stop_signal();
  } catch (const std::exception& failure) {
    write_stderr("error: " + engine::describe_failure(failure) + "\n");
    return cli::kFailed;
  }
}
