#include "eval/class_predictions.hpp"

#include "base/text.hpp"
#include "data/rows/rows.hpp"

namespace sidelight {

PredictionColumns class_columns(std::shared_ptr<const ImageSet> images, Classes classes,
                                ClassScores probabilities) {
  PredictionColumns columns{.names = {"label", "prediction"}};
  for (int64_t label = 0; label < classes.known; ++label) {
    columns.names.push_back("p_" + classes.names[label]);
  }
  columns.cells = [set = std::move(images), all = std::move(classes),
                   scores = std::move(probabilities)](int64_t image) {
    const std::string_view separator(&label_separator, 1);
    std::vector<std::variant<std::string, double>> cells{
        join(set->labels(image), separator),
        join(select_items(all.names, all.decide(scores[image])), separator)};
    cells.insert(cells.end(), scores[image].begin(), scores[image].end());
    return cells;
  };
  return columns;
}

}  // namespace sidelight
