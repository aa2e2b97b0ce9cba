#include "api/encoder.hpp"
#include "cli/commands.hpp"

namespace sidelight {

void add_explain(CLI::App& app, Arguments& given) {
  CLI::App& command =
      add_command(app, "explain", "Write a heat map of each image, as numbers and as an overlay",
                  "explain runs/quick new_images --out maps");
  add_image_options(command, given);
  add_out(command, given, "DIR", "The folder for NAME.npy and NAME.png");
  auto& class_name = given.keep<std::optional<std::string>>();
  CLI::Option* of_class =
      command
          .add_option("--class", class_name, "Show the evidence for this class, in place of the lens's heat")
          ->type_name("NAME");
  add_classifier_option(command, given,
                        "The evaluation that has that class (default: the first that the run had)");
  command.get_option("--classifier")->needs(of_class);
  add_force(command, given);
  command.callback([&] {
    const Encoder encoder(given.context, Run(given.run),
                          class_name ? std::optional(given.classifier) : std::nullopt);
    say("Wrote the maps of {} images to {}",
        encoder.explain(given.context, given.image_source(), class_name, given.out), given.out.path.string());
    propose_prediction(Run(given.run), given.image_source());
  });
}

}  // namespace sidelight
