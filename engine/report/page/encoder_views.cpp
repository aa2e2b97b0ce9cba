#include "report/page/encoder_views.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "data/sets/image_part.hpp"
#include "eval/heat_maps.hpp"
#include "eval/knn.hpp"
#include "eval/tsne.hpp"
#include "report/page/charts.hpp"
#include "report/page/picture_grid.hpp"
#include "report/thumbnails.hpp"

namespace sidelight {
namespace {

constexpr int64_t tiles_a_row = 4;
constexpr int64_t heat_maps_shown = 6;
constexpr int64_t thumbnail_side = 96;
constexpr int64_t heat_map_side = 256;
constexpr int64_t mapped_images = 500;
constexpr int64_t mapped_side_images = 100;
constexpr const char* side_kind = "side images";

std::string labels_of(const ImageSet& images, int64_t index) {
  return join(images.labels(index));
}

std::vector<Tile> tiles_of(const ImageSet& images, int64_t most_side = thumbnail_side) {
  std::vector<Tile> tiles;
  for (Bitmap& picture : thumbnails(images, most_side)) {
    const int64_t index = std::ssize(tiles);
    tiles.push_back({std::move(picture), labels_of(images, index), images.name(index)});
  }
  return tiles;
}

Integers evenly_spaced(int64_t size, int64_t most) {
  Integers indices(std::min(size, most));
  for (int64_t place = 0; place < std::ssize(indices); ++place) {
    indices[place] = (2 * place + 1) * size / (2 * std::ssize(indices));
  }
  return indices;
}

Plot plot_samples(const std::string& set, const ImageSet& images) {
  Plot plot{.name = set + "-samples", .title = "Samples of data." + set, .data = {{"image", "label"}}};
  for (int64_t index = 0; index < images.size(); ++index) {
    plot.data.push_back({images.name(index), labels_of(images, index)});
  }
  plot.svg = picture_grid(plot.title, tiles_of(images), tiles_a_row);
  return plot;
}

/// `side` may have no images.
Plot plot_map(const std::string& set, const Encoded& shown, const Encoded& side) {
  Matrix all = shown.features;
  all.values.insert(all.values.end(), side.features.values.begin(), side.features.values.end());
  all.rows += side.features.rows;
  const Matrix plane = map_to_plane(all);
  std::vector<Dot> dots;
  for (int64_t row = 0; row < all.rows; ++row) {
    const Spot at{plane.row(row)[0], plane.row(row)[1]};
    if (row >= shown.features.rows) {
      dots.push_back({at, side.images->name(row - shown.features.rows), side_kind});
    } else {
      const std::string labels = labels_of(*shown.images, row);
      dots.push_back({at, shown.images->name(row), labels.empty() ? "data." + set : labels});
    }
  }
  Plot plot = dot_chart("Map of the features of data." + set, dots, side_kind);
  plot.name = "map";
  plot.note =
      "By t-SNE: images with like features lie close. Sizes of clusters and gaps between them mean little.";
  return plot;
}

Plot plot_neighbours(const std::string& set, const Encoded& shown, const Compute& compute) {
  const Integers queries = evenly_spaced(shown.features.rows, 4);
  const int64_t width = std::min(tiles_a_row, shown.features.rows);
  std::vector<Integers> rows(queries.size());
  for_each_neighbourhood(shown.features, shown.features.select(queries), {.neighbours = width}, compute,
                         [&](int64_t query, std::span<const Vote> votes) {
                           rows[query] = {queries[query]};
                           for (const Vote& vote : votes) {
                             if (vote.sample != queries[query] && std::ssize(rows[query]) < width) {
                               rows[query].push_back(vote.sample);
                             }
                           }
                         });
  const ImageSet& images = *shown.images;
  Plot plot{.name = "neighbours",
            .title = "Nearest neighbours in data." + set,
            .data = {{"image", "label", "rank", "neighbour", "neighbour_label"}},
            .note = "Each row has an image, and then those of the map that the encoder finds most like it."};
  Integers all;
  for (const Integers& row : rows) {
    all.insert(all.end(), row.begin(), row.end());
    for (size_t rank = 1; rank < row.size(); ++rank) {
      plot.data.push_back({images.name(row[0]), labels_of(images, row[0]), static_cast<double>(rank),
                           images.name(row[rank]), labels_of(images, row[rank])});
    }
  }
  plot.svg =
      picture_grid(plot.title, tiles_of(*select_images(shown.images, all)), width, /*is_first_apart=*/true);
  return plot;
}

Plot plot_heat(const std::string& set, const Encoded& shown, const HeatMapper& mapper, bool has_lens) {
  const auto images = select_images(shown.images, evenly_spaced(shown.features.rows, heat_maps_shown));
  Plot plot{.name = heat_maps_name,
            .title = "Where the encoder looks in data." + set,
            .data = {{"image", "row", "column", has_lens ? "heat" : "change"}},
            .note = has_lens ? "Each image, and its map: red and then yellow where a patch is least like "
                               "those that the lens was fitted on, on each "
                               "image's own scale."
                             : "Each image, and its map: red and then yellow where hiding a patch moves the "
                               "features most, on each image's own scale."};
  const std::vector<Tile> plain = tiles_of(*images, heat_map_side);
  std::vector<Tile> tiles;
  UnreadableImages reader(images, 0, "a set that was readable before");
  mapper.map_heat(reader, [&](int64_t image, const Matrix& map) {
    tiles.push_back(plain[image]);
    tiles.push_back({overlay_heat(plain[image].picture, map), "", images->name(image)});
    for (int64_t row = 0; row < map.rows; ++row) {
      for (int64_t column = 0; column < map.columns; ++column) {
        plot.data.push_back({images->name(image), static_cast<double>(row), static_cast<double>(column),
                             map.row(row)[column]});
      }
    }
  });
  plot.svg = picture_grid(plot.title, tiles, 2);
  plot.cards = picture_cards(tiles, 2);
  return plot;
}

/// Empty if none is present.
std::string set_to_show(const Experiment& experiment) {
  std::vector<std::string> choices;
  choices.reserve(experiment.evaluations.size() + 1);
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    choices.push_back(evaluation.score.empty() ? evaluation.fit : evaluation.score);
  }
  choices.emplace_back("main");
  const auto present = std::ranges::find_if(
      choices, [&](const std::string& set) { return experiment.data.open_if_present(set) != nullptr; });
  return present == choices.end() ? "" : *present;
}

}  // namespace

std::vector<Plot> plot_encoder_views(const Experiment& experiment, const Compute& compute,
                                     const StateStore& states, const std::map<std::string, Encoded>& known) {
  const DataSets& data = experiment.data;
  const auto is_present = [&](const char* set) {
    return data.has(set) && data.open_if_present(set) != nullptr;
  };
  std::vector<Plot> plots;
  for (const char* set : {"main", "side"}) {
    if (is_present(set)) {
      plots.push_back(
          plot_samples(set, *sample_images(data.unreadable(set), 3 * tiles_a_row, compute.threads)));
    }
  }
  const std::string set = set_to_show(experiment);
  if (set.empty()) {
    return plots;
  }
  const auto sample_of = [&](const std::string& name, int64_t count) {
    if (known.contains(name)) {
      return known.at(name).sample(count);
    }
    Executor encoder(plan_features(experiment, compute), states);
    return encode_sample(encoder, data.unreadable(name), count, compute.threads);
  };
  const Encoded shown = sample_of(set, mapped_images);
  const Encoded side = is_present("side") ? sample_of("side", mapped_side_images) : Encoded();
  plots.push_back(plot_heat(set, shown, {experiment, compute, states}, experiment.lens.has_value()));
  plots.push_back(plot_map(set, shown, side));
  plots.push_back(plot_neighbours(set, shown, compute));
  return plots;
}

}  // namespace sidelight
