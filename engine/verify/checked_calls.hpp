#pragma once

#include <set>

#include "base/files.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// What earlier runs found out about this GPU, these libraries and this build. It is a file in the user's
/// cache folder, without which all is checked again.
class CheckedCalls {
 public:
  explicit CheckedCalls(const Backend& backend);

  const fs::path& file() const { return file_; }

  bool has_passed(const OpCall& call, const Route& route) const;
  void add_passed(const OpCall& call, const Route& route);

  /// Each is an op and a route's name.
  const std::set<std::pair<std::string, std::string>>& failed() const { return failed_; }
  /// Returns whether a later run will know of it.
  bool add_failed(const std::string& op, const Route& route);

 private:
  bool append(const std::string& line) const;

  fs::path file_;
  std::set<std::string> passed_;
  std::set<std::pair<std::string, std::string>> failed_;
};

}  // namespace sidelight
