#include "python_call.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace sidelight {

PythonCall::PythonCall(const nb::object& options) : options_(options) {
  // Notes such as the choice of a device then appear once in a process, and not at each call.
  static const auto remarks = Context::no_remarks();
  context_.remarks = remarks;
  context_.device = nb::cast<std::string>(options.attr("device"));
  context_.precision = nb::cast<std::string>(options.attr("precision"));
  context_.threads = nb::cast<std::optional<int>>(options.attr("threads")).value_or(context_.threads);
  context_.plugin_folders = nb::cast<std::vector<fs::path>>(options.attr("plugins"));
  context_.log =
      context_.output = [this](const std::string& line) { in_python([&] { options_.attr("log")(line); }); };
  context_.progress = [this](const Progress& now) {
    in_python([&] { options_.attr("progress")(now.text, now.share_done, now.is_last); });
  };
  context_.should_stop = [this] { return should_stop(); };
}

void PythonCall::in_python(const std::function<void()>& callback) {
  const nb::gil_scoped_acquire held;
  try {
    callback();
  } catch (...) {
    pending_ = pending_ ? pending_ : std::current_exception();
    is_stopping_ = true;
  }
}

bool PythonCall::should_stop() {
  // Python handles signals only on its main thread, and taking the GIL can cost milliseconds.
  constexpr double seconds_between_questions = 0.05;
  if (std::this_thread::get_id() == caller_ && since_asked_.seconds() > seconds_between_questions) {
    in_python([&] {
      if (PyErr_CheckSignals() != 0) {
        throw nb::python_error();
      }
      if (nb::cast<bool>(options_.attr("stop").attr("is_set")())) {
        is_stopping_ = true;
      }
    });
    since_asked_ = {};
  }
  return is_stopping_;
}

void PythonCall::raise_pending() const {
  if (pending_) {
    std::rethrow_exception(pending_);
  }
}

}  // namespace sidelight
