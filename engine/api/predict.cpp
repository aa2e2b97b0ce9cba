#include <algorithm>

#include "api/detail/image_outputs.hpp"
#include "api/detail/loaded_encoder.hpp"
#include "api/detail/outputs.hpp"
#include "eval/class_predictions.hpp"
#include "formats/png.hpp"
#include "report/prediction_file.hpp"

namespace sidelight {
namespace {

PredictionColumns columns_of(const Classifier& saved, const std::shared_ptr<const ImageSet>& images,
                             ClassScores scores) {
  if (saved.output == Classifier::Output::number) {
    return {{"prediction"},
            [rows = std::move(scores)](int64_t image) { return std::vector<Cell>{rows[image][0]}; }};
  }
  return class_columns(images, {saved.classes, std::ssize(saved.classes), saved.head.is_multi_label},
                       std::move(scores));
}

PredictionColumns with_unlike_side(PredictionColumns columns, const Matrix& scores) {
  columns.names.emplace_back("unlike_side");
  columns.cells = [others = std::move(columns.cells), &scores](int64_t image) {
    std::vector<Cell> cells = others ? others(image) : std::vector<Cell>();
    cells.emplace_back(scores.row(image)[0]);
    return cells;
  };
  return columns;
}

}  // namespace

WrittenRows Encoder::predict(const Context& context, const ImageSource& images,
                             const Destination& out) const {
  const ContextScope scope(context);
  const NewImages input(loaded_->manifest, images);
  claim_output(out, {"predict", {".csv"}, is_prediction_file}, input.experiment());
  const std::optional<Classifier>& saved = loaded_->classifier;
  if (saved && saved->output == Classifier::Output::outline) {
    const fs::path folder = out.path.parent_path() / (out.path.stem().string() + "-masks");
    const ImageOutputs masks({folder, out.is_forced}, "predict", input, {".png"});
    std::vector<std::vector<Cell>> rows;
    loaded_->map_each(input, saved->classes[0], [&](int64_t index, const Matrix& logits) {
      std::vector<uint8_t> mask(logits.values.size());
      std::ranges::transform(logits.values, mask.begin(), [](float logit) { return logit > 0 ? 255 : 0; });
      const fs::path file = masks.write(index, ".png", encode_png({logits.rows, logits.columns, 1}, mask));
      rows.push_back({file.lexically_relative(out.path.parent_path()).string(),
                      static_cast<double>(std::ranges::count(mask, 255)) / static_cast<double>(mask.size())});
    });
    write_predictions(out.path, *input.reader().readable_part(),
                      {{"mask", "predicted_area"}, [&](int64_t image) { return rows[image]; }});
    return {std::ssize(rows), 1, "the outlines, whose masks are in " + folder.string() + ","};
  }

  const bool has_lens = loaded_->session.experiment.lens.has_value();
  std::vector<std::string> wanted(has_lens ? 1 : 0, "unlike_side");
  if (saved) {
    wanted.push_back(loaded_->classifier_input());
  }
  const Loaded::Outputs outputs = loaded_->encode(input, wanted);
  const std::shared_ptr<const ImageSet> readable = input.reader().readable_part();
  const PredictionColumns columns =
      saved ? columns_of(*saved, readable, loaded_->classify(input, outputs)) : PredictionColumns();
  write_predictions(out.path, *readable,
                    has_lens ? with_unlike_side(columns, outputs.at("unlike_side")) : columns);
  if (!saved || saved->output == Classifier::Output::number) {
    return {readable->size(), 1, saved ? "the predicted " + saved->classes[0] : "unlike_side"};
  }
  return {readable->size(), std::ssize(saved->classes),
          fmt::format("the probabilities of {} classes", saved->classes.size())};
}

}  // namespace sidelight
