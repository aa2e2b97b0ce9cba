#include "api/encoder.hpp"
#include "cli/commands.hpp"

namespace sidelight {

void add_suggest(CLI::App& app, Arguments& given) {
  CLI::App& command = add_command(app, "suggest", "List the images to label next",
                                  "suggest runs/quick unlabelled --count 20 --out next.csv");
  add_image_options(command, given);
  auto& request = given.keep<SuggestRequest>();
  command.add_option("--count", request.count, "How many")->type_name("N")->required();
  command.add_option("--seed", request.seed, "Another gives another choice")->capture_default_str();
  add_out(command, given, "F.csv", "The table");
  add_force(command, given);
  command.callback([&] {
    const Encoder encoder(given.context, Run(given.run));
    say("Wrote the {} images to label next to {}",
        encoder.suggest(given.context, given.image_source(), request, given.out).size(),
        given.out.path.string());
    say("Once they have labels, `fit` takes them as a folder for each class, or as a table.");
    propose_prediction(Run(given.run), given.image_source());
  });
}

}  // namespace sidelight
