#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <exception>
#include <thread>

#include "base/context.hpp"
#include "base/stopwatch.hpp"

namespace sidelight {

/// One call into the library, with a Context that leads back to Python. Whatever Python raises meanwhile,
/// such as KeyboardInterrupt, stops the work in order and is raised afterwards.
class PythonCall {
 public:
  /// `options` is a sidelight._options.Call.
  explicit PythonCall(const nanobind::object& options);

  /// Without the GIL.
  template <typename Work>
  auto run(const Work& work) {
    try {
      auto result = [&] {
        const nanobind::gil_scoped_release released;
        return work(context_);
      }();
      raise_pending();
      return result;
    } catch (const Interrupted&) {
      raise_pending();
      throw;
    }
  }

 private:
  void in_python(const std::function<void()>& callback);
  bool should_stop();
  void raise_pending() const;

  nanobind::object options_;
  Context context_;
  std::thread::id caller_ = std::this_thread::get_id();
  Stopwatch since_asked_;
  std::atomic<bool> is_stopping_ = false;
  /// The GIL guards it.
  std::exception_ptr pending_;
};

}  // namespace sidelight
