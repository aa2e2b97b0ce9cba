#include "train/image_cache.hpp"

#include <algorithm>

#include "base/context.hpp"
#include "base/text.hpp"
#include "experiment/memory_limit.hpp"
#include "train/step_memory.hpp"

namespace sidelight {

size_t image_cache_bytes(const Experiment& experiment, const Compute& compute,
                         std::optional<size_t> step_bytes) {
  const Ranks& ranks = compute.backend.ranks();
  const bool is_gpu = compute.backend.is_gpu();
  const size_t asked = experiment.train.cache_bytes;
  size_t wanted = 0;
  for (const char* name : {"main", "side"}) {
    if (name == std::string_view("main") || experiment.train.batch.side_rows > 0) {
      const std::shared_ptr<const ImageSet> set = experiment.data.open(name);
      const size_t bytes = set->size() * set->shape().bytes();
      // Crops may be cut from a larger copy, which is kept too.
      const size_t both =
          bytes + (experiment.sources.are_enlarged() ? set->size() * experiment.sources.at("").bytes() : 0);
      wanted += both <= asked ? both : (bytes <= asked ? bytes : 0);
    }
  }
  // A tenth is left for what is small or brief, such as the rows, a file being decoded or a checkpoint.
  const size_t usable = host_memory_of_rank(ranks) / 10 * 9;
  const auto room_beside = [&](size_t step) { return usable - std::min(usable, is_gpu ? 0 : step); };
  size_t room = room_beside(step_bytes.value_or(compute.memory_limit));
  // Ranks must prepare their collectives together.
  if (wanted > room && !step_bytes && ranks.count == 1) {
    room = room_beside(plan_step_that_fits(experiment, compute).plan.total_bytes());
  }
  if (wanted <= room) {
    return asked;
  }
  if (ranks.is_first() && (step_bytes || ranks.count == 1)) {
    remark_once(
        fmt::format("Images are read as they are needed, since their {} do not fit in memory beside the step",
                    format_bytes(wanted)));
  }
  // Half for each set. On CPUs, Batches divides it among the host's ranks.
  return std::min(asked, room / 2 * (is_gpu ? 1 : ranks.local_count));
}

}  // namespace sidelight
