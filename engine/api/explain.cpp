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
  // Drawing and compressing a picture take half as long as encoding it, so all threads share them too.
  std::vector<std::pair<int64_t, Matrix>> waiting;
  const auto write_waiting = [&] {
    for_each_index(std::ssize(waiting), context.threads, [&](int64_t place) {
      const auto& [index, map] = waiting[place];
      outputs.write(index, ".npy", npy_header({map.rows, map.columns}).append(bytes_of(map.values)));
      const Bitmap overlay =
          overlay_heat(picture_at_own_size(input.source(), input.reader().shared_set(), index), map);
      outputs.write(index, ".png", encode_png(overlay.shape, overlay.pixels));
    });
    written += std::ssize(waiting);
    waiting.clear();
  };
  loaded_->map_each(input, class_name, [&](int64_t index, const Matrix& map) {
    waiting.emplace_back(index, map);
    if (std::ssize(waiting) == context.threads) {
      write_waiting();
    }
  });
  write_waiting();
  return written;
}

}  // namespace sidelight
