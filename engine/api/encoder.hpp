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
};

/// An encoder that is loaded once, on the Context's device, for any number of calls. Those take turns.
class Encoder {
 public:
  /// A run's, through its lens if it has one. With a `classifier`, which names an evaluation or is empty for
  /// the run's default, it predicts too, and is the fine-tuned encoder if that evaluation has one.
  Encoder(const Context& context, const Run& run,
          const std::optional<std::string>& classifier = std::nullopt);
  /// A run's folder, or else pretrained weights as `encoder.weights` names them. Those are for RGB pictures,
  /// and the overrides reach any of their keys.
  static Encoder named(const Context& context, const std::string& name, const Overrides& overrides);

  ImageRows embed(const Context& context, const ImageSource& images) const;
  /// A column for each of the classifier's classes.
  ImageRows predict(const Context& context, const ImageSource& images) const;
  /// What each of those rows stands for.
  std::vector<std::string> names(const Context& context, const ImageSource& images) const;

  /// To F.npy, with the names in F.csv.
  WrittenRows embed(const Context& context, const ImageSource& images, const Destination& out) const;
  WrittenRows predict(const Context& context, const ImageSource& images, const Destination& out) const;

 private:
  struct Loaded;
  explicit Encoder(std::shared_ptr<Loaded> loaded) : loaded_(std::move(loaded)) {}

  std::shared_ptr<Loaded> loaded_;
};

}  // namespace sidelight
