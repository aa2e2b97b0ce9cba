#include "manifest/option_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "base/text.hpp"
#include "manifest/manifest.hpp"

namespace sidelight {
namespace {

sl::Numbers numbers_in(const sl::Value& value) {
  if (const auto number = convert_to_kind(value, SL_NUMBER)) {
    return {number->as<double>()};
  }
  const auto list = convert_to_kind(value, SL_NUMBERS);
  return list ? list->as<sl::Numbers>() : sl::Numbers{};
}

std::optional<std::string> check_choices(const std::string& text, const std::string& lines) {
  std::vector<std::string> choices;
  std::istringstream stream(lines);
  for (std::string choice; std::getline(stream, choice);) {
    choices.push_back(choice);
  }
  if (std::ranges::count(choices, text) > 0) {
    return std::nullopt;
  }
  return fmt::format("cannot be '{}'; {}", text, suggest_name(text, choices));
}

struct Bound {
  const char* limit;
  const char* wording;
  bool (*holds)(double number, double bound);
};

constexpr std::array bounds{
    Bound{"min", "at least", [](double number, double bound) { return number >= bound; }},
    Bound{"above", "above", [](double number, double bound) { return number > bound; }},
    Bound{"max", "at most", [](double number, double bound) { return number <= bound; }},
    Bound{"below", "below", [](double number, double bound) { return number < bound; }},
};

}  // namespace

const char* describe_kind(int32_t kind) {
  constexpr std::array names{"true or false",      "an integer",        "a number",         "a string",
                             "a list of integers", "a list of numbers", "a list of strings"};
  return names.at(kind);
}

std::optional<sl::Value> convert_to_kind(const sl::Value& value, int32_t kind) {
  if (value.kind() == kind) {
    return value;
  }
  if (value.kind() == SL_INTEGER && kind == SL_NUMBER) {
    return static_cast<double>(value.as<int64_t>());
  }
  if (value.kind() == SL_INTEGERS && kind == SL_NUMBERS) {
    return sl::Numbers(value.as<sl::Integers>().begin(), value.as<sl::Integers>().end());
  }
  // An empty list is read as one of integers.
  if (kind == SL_TEXTS && value == sl::Integers{}) {
    return sl::Texts();
  }
  if (kind == SL_TEXTS && value.kind() == SL_TEXT) {
    return sl::Texts({value.as<std::string>()});
  }
  return std::nullopt;
}

std::string describe_bounds(const sl::Attributes& limits) {
  std::vector<std::string> wanted;
  for (const Bound& bound : bounds) {
    if (const auto limit = limits.find(bound.limit); limit != limits.end()) {
      wanted.push_back(fmt::format("{} {}", bound.wording, numbers_in(limit->second).at(0)));
    }
  }
  return join(wanted, " and ");
}

std::optional<std::string> find_violation(const sl::Value& value, const sl::Attributes& limits) {
  if (const auto choices = limits.find("choices"); choices != limits.end()) {
    return check_choices(value.as<std::string>(), choices->second.as<std::string>());
  }
  const sl::Numbers numbers = numbers_in(value);
  if (const auto length = limits.find("length");
      length != limits.end() && std::ssize(numbers) != length->second.as<int64_t>()) {
    return fmt::format("must have {} entries, not {}", length->second.as<int64_t>(), format_value(value));
  }
  if (numbers.empty() && !limits.empty() && value.kind() != SL_TEXT) {
    return "must list at least one number";
  }
  if (!std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); })) {
    return fmt::format("must be finite, not {}", format_value(value));
  }

  bool is_within = true;
  for (const Bound& bound : bounds) {
    if (const auto limit = limits.find(bound.limit); limit != limits.end()) {
      const double edge = numbers_in(limit->second).at(0);

      is_within &= std::ranges::all_of(numbers, [&](double number) { return bound.holds(number, edge); });
    }
  }
  if (is_within) {
    return std::nullopt;
  }
  return fmt::format("must be {}, not {}", describe_bounds(limits), format_value(value));
}

}  // namespace sidelight
