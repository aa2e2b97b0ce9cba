#include "api/encoder.hpp"
#include "cli/commands.hpp"

namespace sidelight {

void add_predict(CLI::App& app, Arguments& given) {
  CLI::App& command = add_command(
      app, "predict", "Write class probabilities, numbers or masks from what an evaluation has saved",
      "predict runs/polyps new_images --out predictions.csv");
  add_image_options(command, given);
  add_out(command, given, "F.csv", "The table");
  add_classifier_option(command, given,
                        "The evaluation whose classifier to use (default: the first that the run had)");
  add_force(command, given);
  command.callback([&] {
    const Encoder encoder(given.context, Run(given.run), given.classifier);
    const WrittenRows written = encoder.predict(given.context, given.image_source(), given.out);
    say("Wrote {} for {} images to {}", written.content, written.rows, given.out.path.string());
    propose_closer_look(Run(given.run), given.image_source());
  });
}

}  // namespace sidelight
