// For --debug: the place in a plugin's source at which each op was applied.
#pragma once

#include <string>
#include <vector>

namespace sidelight {

/// While it lives, the ops that plugins apply on this thread get a mark at the end of their nodes' paths.
/// Gradients and fused ops inherit the path, and so the mark.
class CallSites {
 public:
  CallSites();
  CallSites(const CallSites&) = delete;
  CallSites& operator=(const CallSites&) = delete;
  ~CallSites();

  /// For an op that is being applied by the code at `caller`. Empty outside a CallSites, or for the engine's
  /// own code.
  static std::string mark(const char* op, const std::string& plugin, void* caller);
  /// Takes the marks out of a message, and adds a line on the last of them.
  static std::string explain(std::string message);

 private:
  struct Site {
    std::string op;
    std::string plugin;
    std::string library;
    /// Of the calls within the library, the innermost first.
    std::vector<size_t> offsets;

    bool operator==(const Site&) const = default;
  };

  std::vector<Site> sites_;
  CallSites* outer_;
};

}  // namespace sidelight
