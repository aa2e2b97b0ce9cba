#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

namespace sidelight {

/// Counts each kind of oddity in a listing, and keeps its first example.
class Tally {
 public:
  /// `kind` is a plural phrase, such as "boxes of zero area, dropped".
  void add(std::string_view kind, std::string_view example, int64_t count = 1) {
    const auto found = std::ranges::find(entries_, kind, &Entry::kind);
    if (found == entries_.end()) {
      entries_.push_back({std::string(kind), std::string(example), count});
    } else {
      found->count += count;
    }
  }

  std::vector<std::string> warnings() const {
    std::vector<std::string> lines;
    lines.reserve(entries_.size());
    for (const Entry& entry : entries_) {
      lines.push_back(fmt::format("{}: {} (such as {})", entry.kind, entry.count, entry.example));
    }
    return lines;
  }

 private:
  struct Entry {
    std::string kind;
    std::string example;
    int64_t count;
  };

  std::vector<Entry> entries_;
};

}  // namespace sidelight
