// Operators on text, which all run on the host.
#include <re2/re2.h>

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>

#include "base/letter_case.h"
#include "base/memory.h"
#include "base/report.h"
#include "lower/operators/conversion.h"
#include "lower/registry.h"
#include "lower/sequence.h"

namespace conrod::lower {
namespace {

using Strings = std::vector<std::string>;

std::span<std::string> strings_of(const Datum& datum) {
  return as_tensor(datum).values<std::string>();
}

Expr text(Expr x) {
  CONROD_CHECK(x.dtype() == DType::String, "it takes strings, not {}", x.dtype());
  return x;
}

/// `formula(inputs, i)` gives element `i`, from operands of one shape.
template <class T, class Formula>
Expr elementwise(const char* name, const Exprs& operands, const Formula& formula) {
  const auto work = [formula](const Data& inputs, const ir::Binding&) -> Data {
    const Tensor result(dtype_of<T>(), as_tensor(inputs[0]).shape());
    for (int64_t i = 0; i < result.count(); ++i) result.data<T>()[i] = formula(inputs, i);
    return {result};
  };
  return host(*operands[0].builder, name, operands, {{dtype_of<T>(), operands[0].shape()}},
              work)[0];
}

Exprs broadcast_texts(Expr a, Expr b) {
  const Dims shape = (broadcast_to(size(*a.builder, 0), text(a).shape()) +
                      broadcast_to(size(*a.builder, 0), text(b).shape()))
                         .shape();
  return {broadcast_to(a, shape), broadcast_to(b, shape)};
}

template <class T>
T parse(const Data& inputs, int64_t i) {
  const std::string& whole = strings_of(inputs[0])[i];
  const size_t start = std::min(whole.find_first_not_of(" +"), whole.size());
  T number{};
  const auto result = std::from_chars(whole.data() + start, whole.data() + whole.size(), number);
  if constexpr (std::is_floating_point_v<T>) {
    // It rounds to zero or to infinity.
    if (result.ec == std::errc::result_out_of_range) return std::strtod(whole.c_str(), nullptr);
  }
  CONROD_CHECK(result.ec == std::errc(), "{} is not a number of that type", in_quotes(whole));
  return number;
}

template <class T>
std::string print(const Data& inputs, int64_t i) {
  const T number = as_tensor(inputs[0]).data<T>()[i];
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "INF" : "-INF";
  return fmt::format("{}", number);
}

Exprs string_concat(Call& call) {
  const auto both = [](const Data& in, int64_t i) {
    const std::string& first = strings_of(in[0])[i];
    const std::string& second = strings_of(in[1])[i];
    check_memory(std::ssize(first) + std::ssize(second));
    return first + second;
  };
  return {elementwise<std::string>("StringConcat", broadcast_texts(call.input(0), call.input(1)),
                                   both)};
}

Exprs regex_full_match(Call& call) {
  const auto pattern = std::make_shared<const RE2>(call.text("pattern"), RE2::Quiet);
  CONROD_CHECK(pattern->ok(), "the pattern is malformed: {}", printable(pattern->error()));
  const auto matches = [pattern](const Data& in, int64_t i) {
    return RE2::FullMatch(strings_of(in[0])[i], *pattern);
  };
  return {elementwise<bool>("RegexFullMatch", {text(call.input(0))}, matches)};
}

/// Without a delimiter, runs of white space part the words.
Strings split_text(std::string_view rest, const std::string& delimiter, int64_t most_splits) {
  constexpr std::string_view kSpace = " \t\n\r\f\v";
  Strings parts;
  while (true) {
    if (delimiter.empty()) {
      rest.remove_prefix(std::min(rest.find_first_not_of(kSpace), rest.size()));
      if (rest.empty()) return parts;
    }
    size_t end = delimiter.empty() ? rest.find_first_of(kSpace) : rest.find(delimiter);
    if (std::ssize(parts) == most_splits) end = std::string_view::npos;
    parts.emplace_back(rest.substr(0, end));
    if (end == std::string_view::npos) return parts;
    rest.remove_prefix(end + delimiter.size());
  }
}

Exprs string_split(Call& call) {
  const auto work = [delimiter = call.text("delimiter", ""), most = call.integer("maxsplit", -1)](
                        const Data& inputs, const ir::Binding&) -> Data {
    std::vector<Strings> rows;
    Shape counts;
    for (const std::string& whole : strings_of(inputs[0])) {
      counts.push_back(std::ssize(rows.emplace_back(split_text(whole, delimiter, most))));
    }
    Shape shape = as_tensor(inputs[0]).shape();
    shape.push_back(counts.empty() ? 0 : std::ranges::max(counts));
    const Tensor parts(DType::String, shape);
    for (size_t i = 0; i < rows.size(); ++i) {
      std::ranges::move(rows[i], parts.data<std::string>() + i * shape.back());
    }
    return {parts, Tensor::of(as_tensor(inputs[0]).shape(), counts)};
  };
  const Expr x = text(call.input(0));
  const Dim width = call.builder().graph().fresh_symbol();
  return host(call.builder(), "StringSplit", {x},
              {{DType::String, joined(x.shape(), {width})}, {DType::Int64, x.shape()}}, work,
              {width});
}

Exprs normalise(Call& call) {
  const bool exact = call.flag("is_case_sensitive");
  const int change = call.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  std::set<std::string> stopwords;
  for (const std::string& word : call.texts("stopwords"))
    stopwords.insert(exact ? word : lower_case(word));
  const auto work = [=](const Data& inputs, const ir::Binding&) -> Data {
    Strings kept;
    for (const std::string& word : strings_of(inputs[0])) {
      if (stopwords.contains(exact ? word : lower_case(word))) continue;
      kept.push_back(change == 1 ? lower_case(word) : change == 2 ? upper_case(word) : word);
    }
    if (kept.empty()) kept.emplace_back();
    return {Tensor::of({std::ssize(kept)}, kept)};
  };
  const Expr x = text(call.input(0));
  const Dim count = call.builder().graph().fresh_symbol();
  const Expr y =
      host(call.builder(), "StringNormalizer", {x}, {{DType::String, {count}}}, work, {count})[0];
  return {x.rank() == 2 ? unsqueeze(y, 0) : y};
}

struct Vocabulary {
  /// Each n-gram's place in the output.
  std::map<Strings, int64_t> places;
  int64_t shortest;
  int64_t longest;
  int64_t most_skipped;

  void count(std::span<const std::string> row, float* counts) const {
    const auto length = std::ssize(row);
    for (int64_t stride = 1; stride <= std::min(most_skipped, length) + 1; ++stride) {
      for (int64_t start = 0; start < length; ++start) {
        check_interrupt();
        Strings gram;
        for (int64_t at = start; at < length && std::ssize(gram) < longest; at += stride) {
          gram.push_back(row[at]);
          if (std::ssize(gram) < shortest || (gram.size() == 1 && stride > 1)) continue;
          if (const auto found = places.find(gram); found != places.end()) ++counts[found->second];
        }
      }
    }
  }
};

Vocabulary read_vocabulary(const Call& call, const Shape& places) {
  Vocabulary vocabulary{{},
                        call.positive("min_gram_length"),
                        call.positive("max_gram_length"),
                        call.integer("max_skip_count")};
  Strings pool = call.texts("pool_strings");
  for (const int64_t item : call.integers("pool_int64s")) pool.push_back(std::to_string(item));
  Shape starts = call.integers("ngram_counts");
  starts.push_back(std::ssize(pool));
  CONROD_CHECK(starts[0] >= 0 && std::ranges::is_sorted(starts),
               "'ngram_counts' does not fit the pool");
  size_t next = 0;
  for (int64_t n = 1; n < std::ssize(starts); ++n) {
    for (int64_t at = starts[n - 1]; at + n <= starts[n]; at += n) {
      CONROD_CHECK(next < places.size(), "'ngram_indexes' is too short");
      vocabulary.places[{pool.begin() + at, pool.begin() + at + n}] = places[next++];
    }
  }
  return vocabulary;
}

Exprs tf_idf(Call& call) {
  const Shape places = call.integers("ngram_indexes");
  CONROD_CHECK(
      !places.empty() && std::ranges::min(places) >= 0 && std::ranges::max(places) < INT32_MAX,
      "'ngram_indexes' must hold places in the output");
  const int64_t width = std::ranges::max(places) + 1;
  const auto work = [vocabulary = read_vocabulary(call, places), width](
                        const Data& inputs, const ir::Binding&) -> Data {
    const Shape& shape = as_tensor(inputs[0]).shape();
    const Tensor counts = Tensor::zeros(DType::Float32, {shape[0], width});
    for (int64_t row = 0; row < shape[0]; ++row) {
      vocabulary.count(strings_of(inputs[0]).subspan(row * shape[1], shape[1]),
                       counts.data<float>() + row * width);
    }
    return {counts};
  };
  const Expr x = call.input(0);
  CONROD_CHECK(x.rank() <= 2, "the input has more than 2 axes");
  const Expr rows = cast_strings(x.rank() == 2 ? x : reshape(x, {1, x.count()}), DType::String);
  Expr y = host(call.builder(), "TfIdfVectorizer", {rows}, {{DType::Float32, {rows.dim(0), width}}},
                work)[0];
  const int mode = call.choice("mode", {"TF", "IDF", "TFIDF"});
  const std::vector<float> weights = call.reals("weights");
  if (mode == 1) y = minimum(y, 1);
  if (mode != 0 && !weights.empty())
    y = y * constant(call.builder(), Tensor::of({std::ssize(weights)}, weights));
  return {x.rank() == 2 ? y : flatten(y)};
}

constexpr std::string_view kOnHost = "On the host";

}  // namespace

Expr cast_strings(Expr x, DType to) {
  const DType from = x.dtype();
  if (from == to) return x;
  if (to == DType::String) {
    if (from == DType::UInt64) return elementwise<std::string>("Cast", {x}, print<uint64_t>);
    if (from == DType::Float64) return elementwise<std::string>("Cast", {x}, print<double>);
    if (is_float(from)) return elementwise<std::string>("Cast", {widen(x)}, print<float>);
    return elementwise<std::string>("Cast", {cast(x, DType::Int64)}, print<int64_t>);
  }
  if (to == DType::UInt64) return elementwise<uint64_t>("Cast", {x}, parse<uint64_t>);
  if (is_float(to)) return saturating_cast(elementwise<double>("Cast", {x}, parse<double>), to);
  return cast(elementwise<int64_t>("Cast", {x}, parse<int64_t>), to);
}

Expr equal_strings(Expr a, Expr b) {
  return elementwise<bool>("Equal", broadcast_texts(a, b), [](const Data& in, int64_t i) {
    return strings_of(in[0])[i] == strings_of(in[1])[i];
  });
}

Operators string_operators() {
  return {
      {"RegexFullMatch", regex_full_match, kOnHost},
      {"StringConcat", string_concat, kOnHost},
      {"StringNormalizer", normalise,
       "On the host; letters change case as in Unicode, in any locale"},
      {"StringSplit", string_split, kOnHost},
      {"TfIdfVectorizer", tf_idf, kOnHost},
  };
}

}  // namespace conrod::lower
