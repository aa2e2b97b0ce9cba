#include "launch.hpp"

namespace sidelight::emulator {

void for_each_block(cuda::Grid grid, const std::function<void(int, int)>& run) {
  in_either_order(static_cast<int>(grid.rows), [&](int row) {
    in_either_order(static_cast<int>(grid.columns), [&](int column) { run(column, row); });
  });
}

void launch_grid(cuda::Grid grid, cudaStream_t stream, Task task) {
  require(grid.columns >= 1 && grid.columns <= std::numeric_limits<int32_t>::max() && grid.rows >= 1 &&
              grid.rows <= 65535,
          "no GPU has a grid of {} by {} blocks", grid.columns, grid.rows);
  stream_of(stream).launch(std::move(task));
}

}  // namespace sidelight::emulator
