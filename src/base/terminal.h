// What a command needs from the terminal that it was started in.
#pragma once

#include <string_view>

namespace conrod {

bool stderr_is_terminal();

/// Fails if the text cannot be written, as on a full disk.
void write_stdout(std::string_view text);
void write_stderr(std::string_view text);

/// From now on Ctrl-C, a hang-up and SIGTERM only set `stop_signal`, so that work can end tidily.
/// One that comes a second or more after the first ends the process at once.
void catch_stop_signals();
/// The number of the signal that came, or 0.
int stop_signal();

}  // namespace conrod
