// Working without the interpreter's lock.
#pragma once

#include <memory>

#include "base/function_ref.h"

namespace conrod::python {

/// Does `work` with the GIL released. Its notes go to the logger "conrod", Ctrl-C stops it, and any
/// failure of its own comes out as an `Error`.
void without_gil(FunctionRef<void()> work);
/// Also calls `watch`, with the GIL, about ten times a second.
void without_gil(FunctionRef<void()> work, FunctionRef<void()> watch);

/// An exiting interpreter ends a daemon thread by unwinding it when it next takes the GIL, which
/// would abort in the engine's frames. If `work` meets that, the thread sleeps for good instead.
void sleeping_at_exit(FunctionRef<void()> work);

/// Does `work` with the GIL, for a call back from the engine on any thread.
void with_gil(FunctionRef<void()> work);

/// The exception that is being handled will come out of this thread's `without_gil`, in place of
/// whatever its work ends with.
void raise_on_return();

/// An owner that any thread may drop, with or without the GIL, and under any lock: `release(held)`
/// is only queued then.
std::shared_ptr<const void> hold(void* held, void (*release)(void*));

/// Carries out the queued releases. Needs the GIL.
void release_dropped();

}  // namespace conrod::python
