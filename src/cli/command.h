// What a file of this folder needs to add a command.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace conrod::cli {

enum ExitCode : uint8_t { kDone = 0, kFailed = 1, kWrongUsage = 2 };

/// The arguments that a command takes. It hides the parser, which is slow to compile.
class Options {
 public:
  /// A list takes one item each time its option is given.
  using Target = std::variant<std::string*, std::optional<std::string>*, std::vector<std::string>*,
                              int*, std::optional<int>*, double*, std::optional<double>*>;

  virtual ~Options() = default;
  /// A required argument that is known by its position.
  virtual void file(const std::string& name, std::string* target) = 0;
  virtual void flag(const std::string& names, bool* target, const std::string& help) = 0;
  /// `names` is as in "-o,--output", and `placeholder` stands for the value in the help.
  virtual void value(const std::string& names, const std::string& placeholder, Target target,
                     const std::string& help) = 0;
  /// Takes every argument as it stands, `--help` too, for a command with a syntax of its own.
  virtual void verbatim(std::vector<std::string>* target) = 0;
  /// Runs once the arguments are read. An `Error` from it means wrong usage.
  virtual void check(std::function<void()> check) = 0;
};

class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Options& options) = 0;
  virtual ExitCode run() = 0;
};

/// A constant of this type makes a command known.
struct Listing {
  using Make = std::unique_ptr<Command> (*)();
  Listing(const char* command_name, const char* command_summary, Make make_command) noexcept
      : name(command_name), summary(command_summary), make(make_command), next(first) {
    first = this;
  }

  static inline const Listing* first = nullptr;
  const char* name;
  const char* summary;
  Make make;
  const Listing* next;
};

template <class T>
std::unique_ptr<Command> make() {
  return std::make_unique<T>();
}

/// An exit code means that it has answered already, with help or with an error.
std::variant<std::unique_ptr<Command>, ExitCode> parse_arguments(
    const std::vector<std::string>& arguments);

}  // namespace conrod::cli
