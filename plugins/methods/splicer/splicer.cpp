#include "../branches.hpp"

#include <numeric>
#include <optional>

namespace {

/// With one component the only chunk would be the whole embedding, so by default a second is added.
bool reads_whole_image(const sl::Setup& setup) {
  setup.suggest("components.channel", {{"each_channel", true}});
  return setup.option("whole_image", setup.components().size() == 1,
                      "Whether one more chunk pairs with a second view of the whole image");
}

std::optional<branches::ComponentEncoders> declare_components(const sl::Setup& setup, bool has_whole_image) {
  using Names = std::vector<std::string>;
  if (setup.option("split", true,
                   "If false, each component's chunk pairs with a second view of the whole image instead")) {
    return branches::ComponentEncoders(setup, has_whole_image ? Names{"first", "second"} : Names{"first"});
  }
  setup.mark_idle("backbones", "split", "while the image is not split");
  return std::nullopt;
}

sl::Integers read_projector(const sl::Setup& setup, int64_t chunks) {
  return setup.option("projector", {int64_t{8192}, int64_t{8192}, 8192 / chunks * chunks}, "Layer widths",
                      sl::between(1, 65536));
}

sl::Integers read_chunks(const sl::Setup& setup, int64_t count, int64_t columns) {
  if (columns < count) {
    setup.refuse("projector",
                 "must end in at least one column for each of the " + std::to_string(count) + " chunks");
  }
  sl::Integers chunks = setup.option("chunks", sl::Integers(count, columns / count),
                                     "The width of each component's chunk, and then the whole image's",
                                     {{"min", 1}, {"max", 65536}, {"length", count}});
  if (std::accumulate(chunks.begin(), chunks.end(), int64_t{0}) > columns) {
    setup.refuse("chunks", "must add up to at most the projector's last width, " + std::to_string(columns));
  }
  return chunks;
}

/// SpliCER, from "Divide and Conquer Self-Supervised Learning for High-Content Imaging": cut an image's
/// embedding into chunks, and pull each towards the embedding of one component. A simple component then
/// cannot crowd out the others.
struct Splicer : sl::Method {
  sl::Encoder encoder;
  bool has_whole_image;
  /// Absent where every chunk pairs with the second view.
  std::optional<branches::ComponentEncoders> components;
  int64_t chunk_count;
  sl::Integers widths;
  sl::Integers chunks;
  sl::Mlp projector;
  /// One for each chunk.
  std::vector<sl::Mlp> partner_projectors;
  branches::BranchLoss loss;

  explicit Splicer(sl::Setup& setup)
      : encoder(setup.encoder()),
        has_whole_image(reads_whole_image(setup)),
        components(declare_components(setup, has_whole_image)),
        chunk_count(static_cast<int64_t>(setup.components().size()) + (has_whole_image ? 1 : 0)),
        widths(read_projector(setup, chunk_count)),
        chunks(read_chunks(setup, chunk_count, widths.back())),
        projector(setup.child("projector"), encoder.width(), widths),
        loss(setup) {
    const bool is_wide = setup.option("partner_layers", "narrow",
                                      "Whether the hidden layers of a chunk's partner are as narrow as the "
                                      "chunk, or as wide as the projector's",
                                      sl::one_of({"narrow", "wide"})) == "wide";
    for (size_t index = 0; index < chunks.size(); ++index) {
      sl::Integers layers = is_wide ? widths : sl::Integers(widths.size(), chunks[index]);
      layers.back() = chunks[index];
      const sl::Setup place = is_of_component(index) ? components->place(setup, index).child("projector")
                              : components ? setup.child("second_projector")
                                           : setup.child("second_projector." + std::to_string(index));
      partner_projectors.emplace_back(place, encoder.width(), layers);
    }
    branches::suggest_branch_recipe(setup);
    // Standardising lifts a nearly empty channel's noise to the level of the others' signal.
    setup.suggest("data.main", {{"normalise", "none"}});
  }

  bool is_of_component(size_t chunk) const { return components && chunk < components->size(); }

  void step(sl::Step& step) override {
    const auto whole = projector(encoder(step.view(0)));
    step.publish("embedding", {whole});

    sl::Tensors branches{whole};
    branches::BranchLoss::Pairs pairs;
    sl::Tensor of_second_view;
    int64_t column = 0;
    for (size_t index = 0; index < chunks.size(); ++index) {
      if (!is_of_component(index) && !of_second_view.defined()) {
        of_second_view = encoder(step.view(1));
      }
      branches.push_back(
          partner_projectors[index](is_of_component(index) ? (*components)(step, index) : of_second_view));
      pairs.emplace_back(slice(whole, 1, column, column + chunks[index]), branches.back());
      column += chunks[index];
    }
    loss.add_pairs(step, branches, pairs);
  }
};

}  // namespace

SIDELIGHT_METHOD("splicer", Splicer)
