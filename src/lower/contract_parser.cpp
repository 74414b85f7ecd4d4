#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "lower/contract.h"

namespace conrod::lower {
namespace {

using ir::Dim;
using Axis = Contract::Axis;
using Port = Contract::Port;
using Setting = Contract::Setting;
using Formula = std::function<Dim(const Setting&)>;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
bool is_in_word(char c) {
  return is_digit(c) || is_capital(c) || (c >= 'a' && c <= 'z') || c == '_';
}
bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

Dim value_of(const Setting& setting, const std::string& name, std::optional<int64_t> index) {
  if (const auto size = setting.sizes.find(name); size != setting.sizes.end() && !index) {
    return size->second;
  }
  const Shape values = setting.attribute(name);
  CONROD_CHECK(index ? *index < std::ssize(values) : values.size() == 1,
               "the attribute '{}' has {} numbers, but the plugin's signature needs {}", name,
               values.size(), index.value_or(0) + 1);
  return values[index.value_or(0)];
}

Dim apply(char sign, const Dim& a, const Dim& b, const Setting& setting) {
  switch (sign) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '<': return min(a, b);
    case '>': return max(a, b);
    default:
      setting.require({1, ir::op::Require::Relation::AtMost, b,
                       "the plugin's signature needs a divisor of at least {}, not {}"});
      return a / b;
  }
}

Formula combine(char sign, Formula a, Formula b) {
  return [sign, a = std::move(a), b = std::move(b)](const Setting& setting) {
    return apply(sign, a(setting), b(setting), setting);
  };
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  std::pair<std::vector<Port>, std::vector<Port>> signature() {
    constexpr size_t kLongest = 4096;
    CONROD_CHECK(text_.size() <= kLongest, "a signature has at most {} characters", kLongest);
    std::vector<Port> inputs;
    if (!eat("->")) {
      inputs = ports(false);
      expect(eat("->"), "',' or '->'");
    }
    std::vector<Port> outputs = ports(true);
    expect(peek() == '\0' && rest_.empty(), "',' or the end");
    return {std::move(inputs), std::move(outputs)};
  }

 private:
  std::vector<Port> ports(bool are_outputs) {
    std::vector<Port> list;
    do {
      Port& port = list.emplace_back(Port{type()});
      if (eat("[")) port.axes = axes();
      expect(port.axes || !are_outputs, "the output's shape, such as [n,4] or [...],");
    } while (eat(","));
    return list;
  }

  std::string type() {
    const std::string_view before = rest_;
    std::string name = word();
    if (dtype_named(name) || (!name.empty() && is_capital(name[0]))) return name;
    rest_ = before;
    refuse("an element type, such as float32 or the variable T,");
  }

  std::vector<Axis> axes() {
    std::vector<Axis> list;
    if (eat("]")) return list;
    do {
      const bool has_several = std::ranges::count(list, Axis::Kind::Several, &Axis::kind) > 0;
      list.push_back(!has_several && eat("...") ? Axis{Axis::Kind::Several, "..."}
                     : eat("?")                 ? Axis{Axis::Kind::Free, "?"}
                                                : size());
    } while (eat(","));
    expect(eat("]"), "',' or ']'");
    return list;
  }

  Axis size() {
    const char* start = rest_.data();
    Axis axis{.value = sum()};
    axis.text.assign(start, rest_.data());
    std::erase_if(axis.text, is_space);
    axis.is_name = !is_digit(axis.text[0]) && std::ranges::all_of(axis.text, is_in_word);
    return axis;
  }

  Formula sum() {
    Formula result = product();
    for (char sign = 0; (sign = eat_one_of("+-")) != 0;) result = combine(sign, result, product());
    return result;
  }

  Formula product() {
    Formula result = factor();
    for (char sign = 0; (sign = eat_one_of("*/")) != 0;) result = combine(sign, result, factor());
    return result;
  }

  Formula factor() {
    if (eat("(")) return closed(sum());
    if (is_digit(peek())) return [value = number()](const Setting&) { return Dim(value); };
    const std::string name = word();
    expect(!name.empty(), "a size");
    if ((name == "min" || name == "max") && eat("(")) {
      const Formula first = sum();
      expect(eat(","), "','");
      return closed(combine(name == "min" ? '<' : '>', first, sum()));
    }
    std::optional<int64_t> index;
    if (eat("[")) {
      index = number();
      expect(eat("]"), "']'");
    }
    return [name, index](const Setting& setting) { return value_of(setting, name, index); };
  }

  Formula closed(Formula formula) {
    expect(eat(")"), "')'");
    return formula;
  }

  int64_t number() {
    expect(is_digit(peek()), "a number");
    int64_t value = 0;
    const auto [stop, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    expect(error == std::errc() && value <= ir::kMaxSize, "a smaller number");
    rest_.remove_prefix(stop - rest_.data());
    return value;
  }

  std::string word() {
    std::string letters;
    for (peek(); !rest_.empty() && is_in_word(rest_[0]); rest_.remove_prefix(1))
      letters += rest_[0];
    return letters;
  }

  /// The next character that is no space, or 0 at the end.
  char peek() {
    while (!rest_.empty() && is_space(rest_[0])) rest_.remove_prefix(1);
    return rest_.empty() ? '\0' : rest_[0];
  }

  bool eat(std::string_view token) {
    peek();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  char eat_one_of(std::string_view signs) {
    const char sign = peek();
    return signs.find(sign) != std::string_view::npos && eat({&sign, 1}) ? sign : '\0';
  }

  void expect(bool holds, const char* what) {
    if (!holds) refuse(what);
  }

  [[noreturn]] void refuse(const char* what) {
    peek();
    fail("the signature {} needs {} {}\n  write it as in \"T[n,c], int64[n] -> T[n,2*c]\"",
         in_quotes(text_), what, rest_.empty() ? "at its end" : "at " + in_quotes(rest_));
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

std::pair<std::vector<Port>, std::vector<Port>> parse_contract(std::string_view text) {
  return Parser(text).signature();
}

}  // namespace conrod::lower
