// Its own program, because it watches the C library's allocator, through which oneDNN allocates too.
#include <catch2/catch_test_macros.hpp>

#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "support/computation.hpp"
#include "support/tiny_project.hpp"
#include "train/trainer.hpp"

namespace {

std::atomic<size_t> largest_allocation = 0;

#ifndef __SANITIZE_ADDRESS__
void note(size_t bytes) {
  for (size_t seen = largest_allocation; seen < bytes;) {
    largest_allocation.compare_exchange_weak(seen, bytes);
  }
}
#endif

}  // namespace

#ifndef __SANITIZE_ADDRESS__
// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name): glibc's
// names.
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);

void* malloc(size_t bytes) noexcept {
  note(bytes);
  return __libc_malloc(bytes);
}

void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  note(bytes);
  return __libc_memalign(alignment, bytes);
}

int posix_memalign(void** memory, size_t alignment, size_t bytes) noexcept {
  *memory = aligned_alloc(alignment, bytes);
  return *memory == nullptr ? ENOMEM : 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
#endif

namespace sidelight::testing {
namespace {

TEST_CASE("a step allocates no tensor memory") {
#ifdef __SANITIZE_ADDRESS__
  SKIP("AddressSanitizer has its own allocator");
#endif
  const TinyProject project;
  // Without the monitor, for which the trainer gives its arena back.
  const Experiment experiment(load_manifest(
      project.manifest(), {"data.main.size=64", "encoder.width=32", "encoder.stem=standard",
                           "method.projector=[512, 512]", "train.batch_size=16", "views.blur=0.5",
                           "regularizer.side_information.gamma=auto", "monitor.epochs=0"}));
  Backend& backend = backend_named("cpu");
  StateStore states(backend);
  Trainer trainer(experiment, {backend, DType::f32, 2}, {project / "run"}, states);
  create_folder(project / "run");

  std::vector<size_t> largest_by_step;
  largest_allocation = 0;
  trainer.train({}, [&](const StepMetrics&, const RunPosition&) {
    largest_by_step.push_back(largest_allocation.exchange(0));
  });

  REQUIRE(largest_by_step.size() == 6);
  // The arena comes before the first step, which shows that allocations are seen.
  CHECK(largest_by_step[0] > size_t{1} << 20);
  for (size_t step = 1; step < largest_by_step.size(); ++step) {
    // The smallest activation, 16 rows of 64 features, takes 4096 bytes.
    CHECK(largest_by_step[step] < 4096);
  }
}

}  // namespace
}  // namespace sidelight::testing
