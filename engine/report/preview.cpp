#include "report/preview.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formats/png.hpp"
#include "report/csv_table.hpp"
#include "report/thumbnails.hpp"
#include "runtime/executor.hpp"

namespace sidelight {
namespace {

constexpr int64_t most_rows_of_a_set = 6;
constexpr int64_t cell_side = 128;
constexpr int64_t preview_margin = 4;

using Colour = std::array<uint8_t, 3>;
constexpr Colour main_ground{255, 255, 255};
constexpr Colour side_ground{150, 190, 240};

/// The images of one set that are shown, and the same of each component.
using Shown = std::map<std::string, std::shared_ptr<const ImageSet>>;

Shown choose_images(const Experiment& experiment, const std::string& role) {
  UnreadableImages& reader = experiment.data.unreadable(role);
  const int64_t size = reader.set().size();
  const int64_t count = std::min(size, most_rows_of_a_set);
  std::vector<uint8_t> pixels(reader.set().shape().bytes());
  std::vector<int64_t> indices;
  for (int64_t place = 0; place < count; ++place) {
    int64_t index = place * size / count;
    while (!reader.try_read(index, pixels)) {
      index = (index + 1) % size;
    }
    indices.push_back(index);
  }

  const auto images = experiment.sources.open(role);
  Shown shown{{"", select_images(images, indices)}};
  if (const std::optional<Components>& components = experiment.components()) {
    for (const Component& component : components->list()) {
      std::vector<int64_t> own = indices;
      if (component.neighbours > 0) {
        const GroupNeighbours neighbours = components->neighbours(component, role, *images);
        for (int64_t& index : own) {
          Random random(experiment.seed, "preview's neighbours", index);
          const int64_t other = neighbours.draw(index, random);
          index = reader.try_read(other, pixels) ? other : index;
        }
      }
      shown[component.name] = select_images(components->open(component, role, images), own);
    }
  }
  return shown;
}

/// Runs the augmentation that training does, but normalises the range to be shown to 0 to 1.
HostTensor augment(const ImageSet& images, const View& view, const std::vector<AugmentDraw>& draws,
                   const ChannelStatistics& range, const Compute& compute) {
  const ImageShape shape = images.shape();
  HostTensor batch(images_type(images.size(), shape));
  for (int64_t row = 0; row < images.size(); ++row) {
    images.read(row, batch.as<uint8_t>().subspan(row * shape.bytes(), shape.bytes()));
  }
  HostTensor drawn(draws_type(images.size()));
  std::ranges::copy(draws, drawn.as<AugmentDraw>().begin());

  Tracer tracer(compute.real);
  tracer.output("view", trace_view(tracer, batch.type(), 0, view));
  StateStore states(compute.backend);
  write_normalisation(states, range, compute.real, view.component);
  Executor executor({tracer.graph(), compute.backend}, states);
  executor.set_input(images_input(view.component), batch);
  executor.set_input(draws_input(0), drawn);
  executor.run();
  return executor.output("view").converted_to(DType::f32);
}

class Sheet {
 public:
  /// `cell` has the size of the largest view, so that wide images leave no gaps between the rows.
  Sheet(int64_t main_rows, int64_t rows, int64_t columns, const ImageShape& cell)
      : zoom_(static_cast<double>(cell_side) / static_cast<double>(std::max(cell.height, cell.width))),
        row_height_(shown(cell.height) + preview_margin),
        column_width_(shown(cell.width) + preview_margin) {
    bitmap.shape = {rows * row_height_ + preview_margin, columns * column_width_ + preview_margin, 3};
    for (int64_t pixel = 0; pixel < bitmap.shape.height * bitmap.shape.width; ++pixel) {
      const bool is_main =
          rows == main_rows || pixel / bitmap.shape.width < main_rows * row_height_ + preview_margin / 2;
      const Colour& ground = is_main ? main_ground : side_ground;
      bitmap.pixels.insert(bitmap.pixels.end(), ground.begin(), ground.end());
    }
  }

  /// Each image of the batch goes to its own row, enlarged without smoothing.
  void draw(const HostTensor& batch, int64_t first_row, int64_t column) {
    const Shape& shape = batch.shape();
    const int64_t height = shown(shape[1]);
    const int64_t width = shown(shape[2]);
    for (int64_t image = 0; image < shape[0]; ++image) {
      for (int64_t at = 0; at < height * width; ++at) {
        const int64_t y = at / width;
        const int64_t x = at % width;
        const int64_t source = (image * shape[1] + y * shape[1] / height) * shape[2] + x * shape[2] / width;
        set_pixel((first_row + image) * row_height_ + preview_margin + y,
                  column * column_width_ + preview_margin + x,
                  batch.as<float>().subspan(source * shape[3], shape[3]));
      }
    }
  }

  Bitmap bitmap;

 private:
  int64_t shown(int64_t side) const {
    return std::clamp<int64_t>(std::llround(static_cast<double>(side) * zoom_), 1, cell_side);
  }

  void set_pixel(int64_t y, int64_t x, std::span<const float> channels) {
    for (size_t colour = 0; colour < 3; ++colour) {
      const float value = channels[std::min(colour, channels.size() - 1)];
      bitmap.pixels[(y * bitmap.shape.width + x) * 3 + colour] =
          static_cast<uint8_t>(std::lround(255 * std::clamp(value, 0.0F, 1.0F)));
    }
  }

  double zoom_;
  int64_t row_height_;
  int64_t column_width_;
};

/// After PNG's signature and header.
constexpr size_t preview_mark_place = 33;
/// A text chunk: its length, type, keyword, text and CRC.
constexpr std::string_view preview_mark("\0\0\0\x1ftEXtSoftware\0Sidelight data preview\x6a\x4d\x0d\x6c", 43);

}  // namespace

Preview draw_preview(const Experiment& experiment, const Compute& compute) {
  std::map<std::string, Shown> sets{{"main", choose_images(experiment, "main")}};
  if (experiment.train.batch.side_rows > 0) {
    sets["side"] = choose_images(experiment, "side");
  }
  Preview preview;
  for (const auto& [role, shown] : sets) {
    const ImageSet& images = *shown.at("");
    for (int64_t row = 0; row < images.size(); ++row) {
      const std::string label = images.classes().empty() || images.label(row) < 0
                                    ? ""
                                    : " (" + images.classes()[images.label(row)] + ")";
      preview.rows.push_back(fmt::format("{}: {}{}", role, images.name(row), label));
    }
  }

  const ImageShape shape = experiment.data.shape();
  std::vector<View> columns{{{.height = shape.height, .width = shape.width, .interpolation = "bilinear"}}};
  columns.insert(columns.end(), experiment.views.begin(), experiment.views.end());
  const ImageShape cell{.height = std::ranges::max(columns, {}, &View::height).height,
                        .width = std::ranges::max(columns, {}, &View::width).width};
  Sheet sheet(sets.at("main").at("")->size(), std::ssize(preview.rows), std::ssize(columns), cell);
  for (int64_t column = 0; column < std::ssize(columns); ++column) {
    const View& view = columns[column];
    const ChannelStatistics range = range_to_show(*sets.at("main").at(view.component));
    int64_t first_row = 0;
    for (const auto& [role, shown] : sets) {
      const ImageSet& images = *shown.at(view.component);
      std::vector<AugmentDraw> draws;
      for (int64_t row = 0; row < images.size(); ++row) {
        Random random(experiment.seed, "preview", column, first_row + row);
        draws.push_back(column == 0 ? whole_image(images.shape())
                                    : draw_augmentation(view, images.shape(), random));
      }
      sheet.draw(augment(images, view, draws, range, compute), first_row, column);
      first_row += images.size();
    }
  }
  preview.sheet = std::move(sheet.bitmap);
  return preview;
}

void write_preview(const fs::path& file, const Bitmap& sheet) {
  write_file_atomically(file, encode_png(sheet.shape, sheet.pixels).insert(preview_mark_place, preview_mark));
}

bool is_preview_file(const fs::path& file) {
  return file_start(file, preview_mark_place + preview_mark.size()).ends_with(preview_mark);
}

}  // namespace sidelight
