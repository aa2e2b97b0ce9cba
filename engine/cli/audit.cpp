#include "cli/commands.hpp"

namespace sidelight {

void add_audit(CLI::App& app, Arguments& given) {
  CLI::App& command = add_command(app, "audit", "Rank the side images by how much they look like main images",
                                  "audit runs/polyps");
  command.add_option("RUN", given.run, "A run folder")->required();
  add_device_options(command, given);
  add_force(command, given);
  command.callback([&] {
    const Audit found = audit(given.context, Run(given.run), given.out.is_forced);
    say("{} of the {} side images {} more like main images than like the other side images. The most "
        "suspect:\n\n{}\n",
        found.suspects, found.side_images, found.suspects == 1 ? "looks" : "look", found.most_suspect);
    say("Shortcuts: {}.\n", found.shortcuts);
    say("{} ranks them all, and {} shows the first hundred, ten to a row.\nTo leave some out, save their "
        "lines below the header in a file, and name that as data.side.exclude.",
        found.table.string(), found.sheet.string());
    propose_use(Run(given.run));
  });
}

}  // namespace sidelight
