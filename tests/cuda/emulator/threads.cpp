#include "threads.hpp"

#include <boost/context/fiber.hpp>

#include <deque>
#include <random>

#include "cuda/kernels/launch.hpp"
#include "fault.hpp"

namespace sidelight::emulator {
namespace {

using Fiber = boost::context::fiber;

/// Runs one thread of block after block.
class Worker {
 public:
  explicit Worker(int index)
      : thread_(std::allocator_arg, boost::context::fixedsize_stack(stack_bytes),
                [this, index](Fiber&& scheduler) -> Fiber {
                  scheduler_ = std::move(scheduler);
                  while (true) {
                    (*body_)(index);
                    body_ = nullptr;
                    pause();
                  }
                }) {}

  /// Starts the body or goes on with it, and returns whether it stopped at a barrier.
  bool advance(const std::function<void(int)>& body) {
    body_ = &body;
    thread_ = std::move(thread_).resume();
    return body_ != nullptr;
  }
  void pause() { scheduler_ = std::move(scheduler_).resume(); }

 private:
  /// Not a power of two, or the tops of all stacks would compete for the same lines of the cache.
  static constexpr size_t stack_bytes = 65536 + 320;

  const std::function<void(int)>* body_ = nullptr;
  Fiber scheduler_;
  Fiber thread_;
};

Worker* running = nullptr;

}  // namespace

bool should_descend() {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat.
  static std::mt19937 coin(1);
  return coin() % 2 == 1;
}

void run_block(int threads, const std::function<void(int)>& body) {
  // Never destroyed: that would unwind each fiber with an exception.
  static auto& workers = *new std::deque<Worker>;
  while (std::ssize(workers) < threads) {
    workers.emplace_back(static_cast<int>(workers.size()));
  }
  for (int waiting = threads; waiting > 0;) {
    waiting = 0;
    in_either_order(threads, [&](int index) {
      running = &workers[index];
      waiting += running->advance(body) ? 1 : 0;
    });
    require(waiting == 0 || waiting == threads, "{} threads returned while {} wait at a barrier",
            threads - waiting, waiting);
  }
  running = nullptr;
}

}  // namespace sidelight::emulator

void sidelight::cuda::barrier() {
  emulator::require(emulator::running != nullptr, "a kernel without shared memory called barrier()");
  emulator::running->pause();
}
