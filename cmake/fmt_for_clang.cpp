// Clang mangles this function's name unlike GCC, which built the system's libfmt.
#include <fmt/format.h>

#if FMT_VERSION < 100000
template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
#endif
