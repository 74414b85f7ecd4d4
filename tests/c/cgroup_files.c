// Preloaded, it serves a process's cgroup files from the folder that CGROUP_FILES names.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

FILE* fopen64(const char* path, const char* mode) {
  union {
    void* symbol;
    FILE* (*open)(const char*, const char*);
  } real = {dlsym(RTLD_NEXT, "fopen64")};
  if (strstr(path, "/cgroup") == NULL) return real.open(path, mode);
  char moved[4096];
  snprintf(moved, sizeof moved, "%s%s", getenv("CGROUP_FILES"), path);
  return real.open(moved, mode);
}
