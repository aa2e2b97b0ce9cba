#include "api/encoder.hpp"
#include "cli/commands.hpp"

namespace sidelight {

void add_embed(CLI::App& app, Arguments& given) {
  CLI::App& command = add_command(app, "embed", "Write the encoder's features, a row an image",
                                  "embed runs/polyps new_images --out features.npy");
  add_image_options(command, given);
  add_out(command, given, "F.npy", "The array; names go to F.csv");
  auto& of_patches = given.keep<bool>();
  command.add_flag("--patches", of_patches, "Write each patch's features, as [images, rows, columns, width]");
  add_force(command, given);
  command.callback([&] {
    const Encoder encoder(given.context, Run(given.run));
    const WrittenRows written = of_patches
                                    ? encoder.embed_patches(given.context, given.image_source(), given.out)
                                    : encoder.embed(given.context, given.image_source(), given.out);
    say("Wrote {} rows of {} features to {}, and their names to {}", written.rows, written.width,
        given.out.path.string(), fs::path(given.out.path).replace_extension(".csv").string());
    say_next("export the encoder for other tools",
             {"export", given.run, "--out", fs::path(given.run) / "encoder.onnx"});
  });
}

}  // namespace sidelight
