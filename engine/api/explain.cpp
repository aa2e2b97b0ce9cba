#include "api/detail/image_outputs.hpp"
#include "api/detail/loaded_encoder.hpp"
#include "formats/npy_header.hpp"
#include "formats/png.hpp"
#include "report/embedding_files.hpp"
#include "report/thumbnails.hpp"

namespace sidelight {

std::vector<ImageMap> Encoder::explain(const Context& context, const ImageSource& images,
                                       const std::optional<std::string>& class_name) const {
  const ContextScope scope(context);
  const NewImages input(loaded_->manifest, images);
  std::vector<ImageMap> maps(input.reader().set().size());
  loaded_->map_each(input, class_name, [&](int64_t index, const Matrix& map) {
    maps[index] = {map.rows, map.columns, map.values};
  });
  return maps;
}

int64_t Encoder::explain(const Context& context, const ImageSource& images,
                         const std::optional<std::string>& class_name, const Destination& out) const {
  const ContextScope scope(context);
  const NewImages input(loaded_->manifest, images);
  const ImageOutputs outputs(out, "explain", input, {".png", ".npy"});
  int64_t written = 0;
  loaded_->map_each(input, class_name, [&](int64_t index, const Matrix& map) {
    outputs.write(index, ".npy", npy_header({map.rows, map.columns}).append(bytes_of(map.values)));
    const Bitmap overlay =
        overlay_heat(picture_at_own_size(input.source(), input.reader().shared_set(), index), map);
    outputs.write(index, ".png", encode_png(overlay.shape, overlay.pixels));
    ++written;
  });
  return written;
}

}  // namespace sidelight
