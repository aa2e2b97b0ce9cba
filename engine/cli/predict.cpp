#include "base/console.hpp"
#include "cli/commands.hpp"
#include "cli/new_images.hpp"
#include "cli/run_results.hpp"
#include "data/rows/crops.hpp"
#include "report/prediction_file.hpp"

namespace sidelight {

void predict_command(const ImageArguments& given, const std::string& classifier, const Destination& out,
                     const DeviceArguments& device) {
  const Classifier saved = load_classifier(given.run, classifier);
  NewImages input(given, device);
  claim_output(out, {"predict", {".csv"}, is_prediction_file}, input.session.experiment);
  saved.install_encoder(input.session.states, input.session.compute.real);
  const auto [images, features] = input.encode();
  saved.need_width(features.columns);
  if (saved.is_for_crops && !shows_crops(input.source())) {
    remark(
        "warning: the classifier was fitted on crops of boxes, but these images are whole frames, on which "
        "its probabilities mean little. Unless the files are crops already, give their boxes, as in "
        "--set data.images.boxes=PATH");
  }
  const Classes classes{saved.classes, std::ssize(saved.classes), saved.head.is_multi_label};
  write_predictions(
      out.path, *images,
      class_columns(images, classes, saved.head.probabilities(features, input.session.compute)));
  say("Wrote the probabilities of {} classes for {} images to {}", classes.known, images->size(),
      out.path.string());
}

}  // namespace sidelight
