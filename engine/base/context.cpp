#include "base/context.hpp"

#include <mutex>
#include <set>
#include <utility>

#include "base/printable.hpp"

namespace sidelight {
namespace {

thread_local const ContextScope* innermost_scope = nullptr;

bool is_stop_deferred_here() {
  return innermost_scope != nullptr && innermost_scope->defers_stop;
}

}  // namespace

struct Context::Remarks {
  std::mutex lock;
  std::set<std::string> lines;
};

std::shared_ptr<Context::Remarks> Context::no_remarks() {
  return std::make_shared<Remarks>();
}

ContextScope::ContextScope(const Context& given, bool is_stop_deferred)
    : context(given), defers_stop(is_stop_deferred), outer_(std::exchange(innermost_scope, this)) {}

ContextScope::~ContextScope() {
  innermost_scope = outer_;
}

const Context& current_context() {
  static const Context silent;
  return innermost_scope != nullptr ? innermost_scope->context : silent;
}

std::function<void()> in_current_scope(std::function<void()> work) {
  return [&context = current_context(), is_deferred = is_stop_deferred_here(), work = std::move(work)] {
    const ContextScope scope(context, is_deferred);
    work();
  };
}

bool is_stop_requested() {
  return current_context().should_stop && current_context().should_stop();
}

void begin_stoppable_work() {
  if (current_context().on_stoppable_work) {
    current_context().on_stoppable_work();
  }
}

void throw_if_stop_requested() {
  // Asked even if the stop is deferred, since ranks take the question as a sign of life.
  if (is_stop_requested() && !is_stop_deferred_here()) {
    throw Interrupted();
  }
}

void send_line(const std::function<void(const std::string&)>& sink, const std::string& line) {
  if (sink) {
    sink(printable(line));
  }
}

void remark_once(const std::string& line) {
  Context::Remarks& remarks = *current_context().remarks;
  std::unique_lock held(remarks.lock);
  if (remarks.lines.insert(line).second) {
    held.unlock();
    remark("{}", line);
  }
}

void warn_of_each(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    remark("warning: {}", warning);
  }
}

}  // namespace sidelight
