#include "cli/commands.hpp"

namespace sidelight {

void add_export(CLI::App& app, Arguments& given) {
  CLI::App& command = add_command(app, "export", "Write the encoder for other tools, as safetensors or ONNX",
                                  "export runs/polyps --out polyps.onnx --classifier transfer");
  command.add_option("RUN", given.run, "A run folder")->required();
  add_out(command, given, "F.onnx|F.safetensors", "The file");
  add_classifier_option(command, given,
                        "Include this evaluation's classifier; in safetensors, its fine-tuned encoder");
  add_force(command, given);
  command.callback([&] {
    const Exported model = export_run(given.context, Run(given.run), given.classifier, given.out);
    const bool has_classifier = !given.classifier.empty();
    if (given.out.path.extension() == ".onnx") {
      say("Wrote {}. It takes `images`, float32 [batch, {}, {}, {}] {}, and gives `features`{}.",
          given.out.path.string(), model.channels, model.height, model.width,
          model.takes_pictures ? "from 0 to 1" : "as they are stored",
          has_classifier ? " and `probabilities`" : "");
    } else {
      say("Wrote the {}encoder to {}. Its metadata give the size, mean and std of its input.",
          has_classifier ? "fine-tuned " : "", given.out.path.string());
    }
    if (model.lacks_lens) {
      say("It is the encoder alone; an export to .onnx has the lens too.");
    }
    say_next("write features to compare the other tool's with",
             {"embed", given.run, "main", "--out", fs::path(given.run) / "features.npy"});
  });
}

}  // namespace sidelight
