# Debian ships no static {fmt}, and its header-only form would slow the compiling of every file.
# So its functions are compiled once, from its own headers.
find_path(FMT_INCLUDE_DIR fmt/format-inl.h REQUIRED)
if(NOT TARGET fmt::fmt)
  add_library(fmt_static STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt_static.cpp)
  target_include_directories(fmt_static SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
  add_library(fmt::fmt ALIAS fmt_static)
endif()
set(fmt_FOUND TRUE)
