// The functions of the C API that belong to no handle.
#include "base/version.h"
#include "boundary.h"
#include "engine/c_kernel.h"
#include "engine/failure.h"
#include "engine/plugin.h"

namespace conrod::c {
namespace {

thread_local std::string message;
thread_local const char* last_error = "";

void keep_error(const std::exception& failure) noexcept {
  try {
    message = engine::describe_failure(failure);
    last_error = message.c_str();
  } catch (...) {
    last_error = "out of memory";
  }
}

}  // namespace

conrod_status guarded(FunctionRef<void()> work) noexcept {
  try {
    work();
    return CONROD_OK;
  } catch (const std::exception& failure) {
    keep_error(failure);
  } catch (...) {
    last_error = "a callback threw an exception";
  }
  return CONROD_FAILED;
}

}  // namespace conrod::c

using namespace conrod;

const char* conrod_last_error() { return c::last_error; }

const char* conrod_version() { return version().data(); }

conrod_status conrod_load_plugin(const char* path) {
  return c::guarded([&] { engine::load_plugin(c::required(path, "the path")); });
}

conrod_status conrod_define_operator(const char* name, const char* signature, conrod_kernel cpu,
                                     conrod_kernel cuda) {
  return c::guarded([&] { engine::define_c_operator(name, signature, cpu, cuda); });
}
