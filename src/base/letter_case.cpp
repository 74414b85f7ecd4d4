#include "base/letter_case.h"

#include <array>
#include <climits>
#include <clocale>
#include <cwchar>
#include <cwctype>

#include "base/error.h"

namespace conrod {
namespace {

/// Bytes that are not UTF-8 stay as they are.
std::string change_case(const std::string& text, wint_t (*change)(wint_t)) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  CONROD_CHECK(unicode != nullptr, "the locale C.UTF-8 is missing\n  install it");
  const locale_t outer = uselocale(unicode);
  std::string changed;
  for (size_t at = 0; at < text.size();) {
    std::mbstate_t state{};
    wchar_t letter = 0;
    const size_t length = std::mbrtowc(&letter, text.data() + at, text.size() - at, &state);
    if (length == 0 || length > MB_LEN_MAX) {
      changed += text[at++];
      continue;
    }
    std::array<char, MB_LEN_MAX> bytes{};
    const auto other = static_cast<wchar_t>(change(letter));
    changed.append(bytes.data(), std::wcrtomb(bytes.data(), other, &state));
    at += length;
  }
  uselocale(outer);
  return changed;
}

}  // namespace

std::string lower_case(const std::string& text) { return change_case(text, std::towlower); }
std::string upper_case(const std::string& text) { return change_case(text, std::towupper); }

}  // namespace conrod
