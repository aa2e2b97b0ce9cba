#include "cpu/conv/joined.hpp"

#include <array>
#include <cstring>

#include "cpu/split.hpp"

namespace sidelight::cpu {

Kernel joined_weight_gradient(const ConvShape& shape, Kernel (*for_one_batch)(const ConvShape&)) {
  ConvShape joined = shape;
  joined.batch *= shape.batches;
  joined.batches = 1;
  const Kernel kernel = for_one_batch(joined);

  const int64_t x_elements = shape.height * shape.width * shape.in_channels;
  const int64_t dy_elements = shape.out_height() * shape.out_width() * shape.out_channels;
  const std::array image_bytes{dy_elements * size_of(shape.dtype), x_elements * size_of(shape.dtype)};
  const size_t dy_bytes = align_bytes(joined.batch * image_bytes[0]);
  const size_t x_bytes = align_bytes(joined.batch * image_bytes[1]);
  const Split images(joined.batch, x_elements + dy_elements);

  const auto run = [=](const Arguments& arguments) {
    auto* workspace = static_cast<std::byte*>(arguments.workspace);
    const std::array maps{workspace, workspace + dy_bytes};
    images.for_each([&](int64_t image) {
      for (size_t map = 0; map < maps.size(); ++map) {
        const auto* batch = arguments.input<std::byte>(2 * (image / shape.batch) + map);
        std::memcpy(maps[map] + image * image_bytes[map], batch + image % shape.batch * image_bytes[map],
                    image_bytes[map]);
      }
    });
    kernel.run({{maps[0], maps[1]}, arguments.outputs, workspace + dy_bytes + x_bytes});
  };
  return {run, dy_bytes + x_bytes + kernel.workspace_bytes};
}

}  // namespace sidelight::cpu
