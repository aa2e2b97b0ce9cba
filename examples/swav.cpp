// SwAV, from "Unsupervised Learning of Visual Features by Contrasting Cluster Assignments".
#include <sidelight/plugin.hpp>

#include <optional>

namespace {

/// Only the full-size views get codes: small ones show too little of the image.
constexpr int64_t large_views = 2;

struct Options {
  sl::Integers projector;
  int64_t prototypes;
  double temperature;
  double epsilon;
  int64_t sinkhorn_rounds;
  int64_t small_views;
  int64_t queue_length;
  int64_t queue_start_epoch;
};

Options declare_options(const sl::Setup& setup) {
  return {setup.option("projector", {2048, 128}, "Layer widths", sl::between(1, 65536)),
          setup.option("prototypes", 3000, "Their number", sl::between(2, 1 << 20)),
          setup.option("temperature", 0.1, "Divides the scores that predict a code", sl::at_least(0.001)),
          setup.option("epsilon", 0.05, "Divides the scores that make a code", sl::at_least(0.001)),
          setup.option("sinkhorn_rounds", 3, "Rounds of evening out the codes", sl::between(1, 100)),
          setup.option("small_views", 0, "Small views of each image; the paper has 6", sl::between(0, 32)),
          setup.option("queue_length", 0, "Earlier embeddings that help to even out the codes; 0 for none",
                       sl::between(0, 1 << 20)),
          setup.option("queue_start_epoch", 15, "Epochs before the queue starts to fill",
                       sl::between(0, 10'000'000))};
}

/// Turns [rows, prototypes] logits into a distribution for each row, such that the rows together use all
/// prototypes about equally. Rows whose `is_counted` [rows, 1] is 0 have no effect on the others.
/// It works on logarithms, unlike sl::sinkhorn: exp(1 / epsilon) overflows float32 below an epsilon of 0.012,
/// and a softmax would round an unpopular prototype to 0, from where no scaling brings it back.
sl::Tensor sinkhorn_codes(sl::Tensor logits, const sl::Tensor& is_counted, int64_t rounds) {
  const sl::Tensor log_weights = (is_counted - 1) * 1e9;
  for (int64_t round = 0; round < rounds; ++round) {
    const sl::Tensor log_usage = log_sum_exp(transpose(logits + log_weights));
    logits = log_softmax(logits - log_usage);
  }
  return exp(logits);
}

/// The latest embeddings of each large view, newest first. A batch with fewer rows than there are prototypes
/// cannot be spread evenly over them by itself.
class Queue {
 public:
  Queue(const sl::Setup& setup, const Options& options)
      : length_(options.queue_length), is_in_use_(declare_use(setup, options)) {
    for (int64_t view = 0; view < large_views; ++view) {
      rows_.push_back(setup.state("view_" + std::to_string(view), {length_, options.projector.back()},
                                  sl::init::constant(0)));
    }
  }

  sl::Tensor rows(int64_t view) const { return rows_[view]; }

  /// [length, 1] flags. Shapes are fixed, so the rows are always there, and count for nothing at first.
  sl::Tensor is_counted() const { return broadcast(is_in_use_, {length_, 1}); }

  void push(int64_t view, const sl::Tensor& embeddings) const {
    rows_[view].assign(slice(sl::concat({embeddings, rows_[view]}, 0), 0, 0, length_));
  }

 private:
  /// Early embeddings change too fast to be of use, so the queue waits until later ones have filled it.
  static sl::Schedule declare_use(const sl::Setup& setup, const Options& options) {
    const int64_t steps_to_fill = (options.queue_length + setup.rows() - 1) / setup.rows();
    const int64_t start_epoch = options.queue_start_epoch;
    return setup.schedule("queue_in_use", [start_epoch, steps_to_fill](const sl::Progress& now) {
      return now.step >= start_epoch * now.steps_per_epoch + steps_to_fill ? 1.0 : 0.0;
    });
  }

  int64_t length_;
  sl::Schedule is_in_use_;
  std::vector<sl::State> rows_;
};

/// The authors' ImageNet recipe for a batch of 256.
void suggest_recipe(const sl::Setup& setup) {
  setup.suggest("optimiser", {{"name", "lars"},
                              {"learning_rate", 0.6},
                              {"end_factor", 0.001},
                              {"warmup", 0.0},
                              {"weight_decay", 1e-6},
                              {"trust", 0.001},
                              {"clip_trust", false},
                              {"exclude_1d", false}});
  setup.suggest("views", {{"jitter_strength", sl::Numbers{0.8, 0.8, 0.8, 0.2}}, {"blur", 0.5}});
}

void declare_views(const sl::Setup& setup, int64_t small_views) {
  const sl::Attributes large_crop{{"crop_scale", {0.14, 1.0}}};
  setup.view("first", large_crop);
  setup.view("second", large_crop);
  if (small_views > 0) {
    sl::ViewKind small;
    small.count = small_views;
    small.scale = 96.0 / 224;
    setup.view("small", {{"crop_scale", {0.05, 0.14}}}, small);
  }
}

/// Each large view is softly assigned to prototypes, and every other view predicts that code.
class Swav : public sl::Method {
 public:
  explicit Swav(sl::Setup& setup)
      : options_(declare_options(setup)),
        encoder_(setup.encoder()),
        projector_(setup.child("projector"), encoder_.width(), options_.projector),
        // Not sl::Prototypes, which normalises inside the graph and so has another gradient. The deviation
        // gives rows of about length 1 for the first step, which comes before any after_update.
        prototypes_(setup.child("prototypes"), options_.projector.back(), options_.prototypes,
                    {/*has_bias=*/false, 1 / std::sqrt(static_cast<double>(options_.projector.back()))}) {
    if (options_.queue_length > 0) {
      queue_.emplace(setup.child("queue"), options_);
    }
    declare_views(setup, options_.small_views);
    suggest_recipe(setup);
    // Fixed prototypes give the encoder a steady target while its features are still random.
    setup.group("prototypes", prototypes_, {{"frozen_epochs", 1}});
  }

  void step(sl::Step& step) override {
    const sl::Tensor projections = projector_(encode_views(step));
    step.publish("embedding", {projections});

    const sl::Tensor all_embeddings = unit(projections);
    const sl::Tensors embeddings = split_rows(all_embeddings, step.rows());
    const sl::Tensors scores = split_rows(prototypes_(all_embeddings), step.rows());

    sl::Tensors terms;
    for (int64_t coded = 0; coded < large_views; ++coded) {
      const sl::Tensor codes = assign_codes(coded, scores[coded]);
      for (int64_t view = 0; view < static_cast<int64_t>(scores.size()); ++view) {
        if (view != coded) {
          terms.push_back(reshape(soft_cross_entropy(scores[view] / options_.temperature, codes), {1}));
        }
      }
      if (queue_) {
        queue_->push(coded, embeddings[coded]);
      }
    }
    step.loss("swapped_prediction", mean(concat(terms, 0)));
  }

  void after_update() override { prototypes_.weight().assign(unit(prototypes_.weight())); }

 private:
  /// The features of all views, one after another. As in the authors' code, views of one size share a pass,
  /// and so their batch norm statistics.
  sl::Tensor encode_views(const sl::Step& step) const {
    const sl::Tensor first = step.view(0);
    const sl::Tensor second = step.view(1);
    sl::Tensors features = first.shape() == second.shape()
                               ? sl::Tensors{encoder_(sl::concat({first, second}, 0))}
                               : sl::Tensors{encoder_(first), encoder_(second)};
    if (options_.small_views > 0) {
      features.push_back(encoder_(concat(step.views("small"), 0)));
    }
    return concat(features, 0);
  }

  /// The codes of one large view. They are targets, so no gradient flows through them.
  sl::Tensor assign_codes(int64_t view, const sl::Tensor& batch_scores) const {
    const int64_t batch_rows = batch_scores.size(0);
    sl::Tensor scores = batch_scores;
    sl::Tensor is_counted = full(scores, {batch_rows, 1}, 1);
    if (queue_) {
      scores = sl::concat({scores, prototypes_(queue_->rows(view))}, 0);
      is_counted = sl::concat({is_counted, queue_->is_counted()}, 0);
    }
    const sl::Tensor logits = stop_gradient(scores) / options_.epsilon;
    return slice(sinkhorn_codes(logits, is_counted, options_.sinkhorn_rounds), 0, 0, batch_rows);
  }

  Options options_;
  sl::Encoder encoder_;
  sl::Mlp projector_;
  sl::Linear prototypes_;
  std::optional<Queue> queue_;
};

}  // namespace

SIDELIGHT_METHOD("swav", Swav)
