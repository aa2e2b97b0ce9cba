#include "base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "base/spelling.hpp"

namespace sidelight {

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < text.size();) {
    const size_t stop = std::min(text.find(separator, start), text.size());
    if (stop > start) {
      parts.emplace_back(text.substr(start, stop - start));
    }
    start = stop + 1;
  }
  return parts;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  // Longer text is no near miss of any name, and the table below is quadratic.
  constexpr size_t longest_name = 200;
  a = a.substr(0, longest_name);
  b = b.substr(0, longest_name);
  const auto same = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };

  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const size_t replaced = cost[i - 1][j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1);
      cost[i][j] = std::min({replaced, cost[i - 1][j] + 1, cost[i][j - 1] + 1});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

std::string suggest_name(std::string_view wrong, const std::vector<std::string>& valid) {
  if (valid.empty()) {
    return "there are none to choose from";
  }
  const std::optional<std::string> close = close_name(wrong, valid);
  if (!close) {
    return "valid here: " + join(valid);
  }
  return fmt::format("did you mean '{}'?{}", *close, valid.size() == 1 ? "" : " Valid here: " + join(valid));
}

std::string format_bytes(size_t bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) {
    amount /= 1024;
  }
  return fmt::format("{:.1f} {}", amount, units[unit]);
}

std::string format_duration(double seconds) {
  const auto whole = std::llround(seconds);
  if (whole >= 3600) {
    return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
  }
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

}  // namespace sidelight
