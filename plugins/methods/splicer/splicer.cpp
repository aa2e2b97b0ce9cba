#include "../branches.hpp"

#include <numeric>

namespace {

/// With one component the only chunk would be the whole embedding, so by default a second is added.
bool reads_whole_image(const sl::Setup& setup) {
  setup.suggest("components.channel", {{"each_channel", true}});
  return setup.option("whole_image", setup.components().size() == 1,
                      "Whether one more chunk pairs with a second view of the whole image");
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
  branches::ComponentEncoders components;
  int64_t chunk_count;
  sl::Integers widths;
  sl::Integers chunks;
  sl::Mlp projector;
  /// One for each chunk, with that width in every layer.
  std::vector<sl::Mlp> partner_projectors;
  branches::BranchLoss loss;

  explicit Splicer(sl::Setup& setup)
      : encoder(setup.encoder()),
        has_whole_image(reads_whole_image(setup)),
        components(setup, has_whole_image ? std::vector<std::string>{"first", "second"}
                                          : std::vector<std::string>{"first"}),
        chunk_count(static_cast<int64_t>(components.size()) + (has_whole_image ? 1 : 0)),
        widths(read_projector(setup, chunk_count)),
        chunks(read_chunks(setup, chunk_count, widths.back())),
        projector(setup.child("projector"), encoder.width(), widths),
        loss(setup) {
    for (size_t index = 0; index < components.size(); ++index) {
      partner_projectors.emplace_back(components.place(setup, index).child("projector"), components.width(),
                                      sl::Integers(widths.size(), chunks[index]));
    }
    if (has_whole_image) {
      partner_projectors.emplace_back(setup.child("second_projector"), encoder.width(),
                                      sl::Integers(widths.size(), chunks.back()));
    }
    branches::suggest_branch_recipe(setup);
    // Standardising lifts a nearly empty channel's noise to the level of the others' signal.
    setup.suggest("data.main", {{"normalise", "none"}});
  }

  void step(sl::Step& step) override {
    const auto whole = projector(encoder(step.view(0)));
    step.publish("embedding", {whole});

    sl::Tensors branches{whole};
    branches::BranchLoss::Pairs pairs;
    int64_t column = 0;
    for (size_t index = 0; index < chunks.size(); ++index) {
      const auto features = index < components.size() ? components(step, index) : encoder(step.view(1));
      branches.push_back(partner_projectors[index](features));
      pairs.emplace_back(slice(whole, 1, column, column + chunks[index]), branches.back());
      column += chunks[index];
    }
    loss.add_pairs(step, branches, pairs);
  }
};

}  // namespace

SIDELIGHT_METHOD("splicer", Splicer)
