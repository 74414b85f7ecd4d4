#include <CLI/CLI.hpp>
#include <list>

#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "base/version.h"
#include "command.h"

namespace conrod::cli {
namespace {

class Subcommand : public Options {
 public:
  Subcommand(CLI::App& parent, const Listing& listing)
      : app(*parent.add_subcommand(listing.name, listing.summary)), command(listing.make()) {
    command->declare(*this);
  }

  void file(const std::string& name, std::string* target) final {
    app.add_option(name, *target)->required()->type_name("FILE");
  }
  void flag(const std::string& names, bool* target, const std::string& help) final {
    app.add_flag(names, *target, help);
  }
  void value(const std::string& names, const std::string& placeholder, Target target,
             const std::string& help) final {
    const auto add = [&](auto* place) { return app.add_option(names, *place, help); };
    std::visit(add, target)->type_name(placeholder)->allow_extra_args(false);
  }
  void verbatim(std::vector<std::string>* target) final { all_arguments = target; }
  void check(std::function<void()> check) final { checks.push_back(std::move(check)); }

  std::unique_ptr<Command> finish() {
    for (const auto& check : checks) check();
    return std::move(command);
  }

  CLI::App& app;
  std::unique_ptr<Command> command;
  std::vector<std::string>* all_arguments = nullptr;
  std::vector<std::function<void()>> checks;
};

std::list<Subcommand> add_commands(CLI::App& app) {
  std::map<std::string, const Listing*> by_name;
  for (const Listing* at = Listing::first; at != nullptr; at = at->next) by_name[at->name] = at;
  std::list<Subcommand> commands;
  for (const auto& [name, listing] : by_name) commands.emplace_back(app, *listing);
  return commands;
}

}  // namespace

std::variant<std::unique_ptr<Command>, ExitCode> parse_arguments(
    const std::vector<std::string>& arguments) {
  CLI::App app("Turns an ONNX model into a tuned engine, and runs it on an NVIDIA GPU or a CPU.",
               "conrod");
  app.set_version_flag("--version", fmt::format("conrod {}", version()));
  app.require_subcommand(0, 1);
  std::list<Subcommand> commands = add_commands(app);
  try {
    for (Subcommand& each : commands) {
      if (each.all_arguments == nullptr || arguments.empty()) continue;
      if (each.app.get_name() != arguments.front()) continue;
      each.all_arguments->assign(arguments.begin() + 1, arguments.end());
      return each.finish();
    }
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
    for (Subcommand& each : commands) {
      if (each.app.parsed()) return each.finish();
    }
    write_stderr(app.help());
  } catch (const CLI::Success& answer) {
    app.exit(answer);
    return kDone;
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    write_stderr(fmt::format("error: {}\n  see conrod {}--help\n", printable(error.what()),
                             chosen.empty() ? "" : chosen.front()->get_name() + " "));
  } catch (const Error& error) {
    write_stderr(fmt::format("error: {}\n", error.what()));
  }
  return kWrongUsage;
}

}  // namespace conrod::cli
