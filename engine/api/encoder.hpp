#pragma once

#include <optional>

#include "api/run.hpp"

namespace sidelight {

/// Float32 numbers, with a row for each image in the set's order. That of an unreadable image is NaN.
struct ImageRows {
  std::vector<float> values;
  int64_t width = 0;
};

/// What was written to a file, which leaves out unreadable images.
struct WrittenRows {
  int64_t rows = 0;
  int64_t width = 0;
  /// For `predict`, such as "the probabilities of 3 classes".
  std::string content;
};

/// A number for each pixel of an image, at that image's own size.
struct ImageMap {
  int64_t height = 0;
  int64_t width = 0;
  std::vector<float> values;
};

/// An image to label.
struct Suggested {
  /// In its set.
  int64_t index = 0;
  std::string name;
  /// How many unlabelled images are most like it.
  int64_t stands_for = 0;
};

struct SuggestRequest {
  int64_t count = 0;
  uint64_t seed = 0;
};

/// An encoder that is loaded once, on the Context's device, for any number of calls. Those take turns.
class Encoder {
 public:
  /// A run's, through its lens if it has one. With a `classifier`, which names an evaluation or is empty for
  /// the run's default, it predicts too, and is the fine-tuned encoder if that evaluation has one. A run with
  /// a lens and no evaluation predicts only `unlike_side`.
  Encoder(const Context& context, const Run& run,
          const std::optional<std::string>& classifier = std::nullopt);
  /// A run's folder, or else pretrained weights as `encoder.weights` names them. Those are for RGB pictures,
  /// and the overrides reach any of their keys.
  static Encoder named(const Context& context, const std::string& name, const Overrides& overrides);

  ImageRows embed(const Context& context, const ImageSource& images) const;
  /// A column for each of the classifier's classes, or one for a regression.
  ImageRows predict(const Context& context, const ImageSource& images) const;
  /// One column, which is higher the less an image is like the side images. It needs a lens.
  ImageRows unlike_side(const Context& context, const ImageSource& images) const;
  /// For each image, the lens's heat, or the evidence for one of the classifier's classes. That of an
  /// unreadable image is empty.
  std::vector<ImageMap> explain(const Context& context, const ImageSource& images,
                                const std::optional<std::string>& class_name) const;
  /// The run's own labelled images count as done.
  std::vector<Suggested> suggest(const Context& context, const ImageSource& images,
                                 const SuggestRequest& request) const;
  /// What each of those rows stands for.
  std::vector<std::string> names(const Context& context, const ImageSource& images) const;

  /// To F.npy, with the names in F.csv.
  WrittenRows embed(const Context& context, const ImageSource& images, const Destination& out) const;
  /// The same as [images, rows, columns, width], for the patches of all levels.
  WrittenRows embed_patches(const Context& context, const ImageSource& images, const Destination& out) const;
  /// To F.csv, with `unlike_side` if the run has a lens. Outlines go to the folder F-masks.
  WrittenRows predict(const Context& context, const ImageSource& images, const Destination& out) const;
  /// NAME.npy and NAME.png for each image, in a folder. Returns how many images those are.
  int64_t explain(const Context& context, const ImageSource& images,
                  const std::optional<std::string>& class_name, const Destination& out) const;
  std::vector<Suggested> suggest(const Context& context, const ImageSource& images,
                                 const SuggestRequest& request, const Destination& out) const;

 private:
  struct Loaded;
  explicit Encoder(std::shared_ptr<Loaded> loaded) : loaded_(std::move(loaded)) {}

  std::shared_ptr<Loaded> loaded_;
};

}  // namespace sidelight
