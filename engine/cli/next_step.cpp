#include "cli/next_step.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "cli/signals.hpp"

namespace sidelight {
namespace {

std::string& program_name() {
  static std::string name = "sidelight";
  return name;
}

bool is_found_on_path(const fs::path& program) {
  const char* folders = std::getenv("PATH");
  for (const std::string& folder : split(folders == nullptr ? "" : folders, ':')) {
    std::error_code ignored;
    if (const fs::path found = folder / program.filename(); fs::exists(found, ignored)) {
      return fs::equivalent(found, program, ignored);
    }
  }
  return false;
}

bool is_plain_letter(unsigned char letter) {
  return std::isalnum(letter) != 0 ||
         std::string_view("_-+=.,/:@%").find(static_cast<char>(letter)) != std::string_view::npos;
}

void propose(const char* purpose, const char* command, const Run& run, const ImageSource& images,
             const char* out) {
  say_next(purpose, with_overrides({command, run.folder(), images.name, "--out", run.folder() / out},
                                   images.overrides));
}

}  // namespace

void name_program(const std::string& first_argument) {
  const fs::path program = first_argument;
  program_name() = is_found_on_path(program) ? program.filename() : program;
}

std::string shell_word(std::string_view text) {
  // Only a path can start so.
  std::string word = (text.starts_with('-') ? "./" : "") + std::string(text);
  if (!word.empty() && std::ranges::all_of(word, is_plain_letter)) {
    return word;
  }
  // What a terminal cannot show is spelt out, in the form that bash and zsh read back.
  const bool is_shown = printable(word) == word && word.find_first_of("\t\n") == std::string::npos;
  std::string quoted = is_shown ? "'" : "$'";
  for (const unsigned char letter : word) {
    if (is_shown) {
      quoted += letter == '\'' ? std::string("'\\''") : std::string(1, static_cast<char>(letter));
    } else {
      quoted += is_plain_letter(letter) ? std::string(1, static_cast<char>(letter))
                                        : fmt::format("\\x{:02x}", letter);
    }
  }
  return quoted + '\'';
}

std::string command_of(const CommandWords& words) {
  std::string line = shell_word(program_name());
  for (const std::string& word : words) {
    const bool is_option = word.starts_with("--") && std::ranges::all_of(word, is_plain_letter);
    line += ' ' + (is_option ? word : shell_word(word));
  }
  return line;
}

void say_next_lines(const std::string& purpose, const std::vector<std::string>& lines) {
  if (!has_caught_stop_signal()) {
    say("\nNext, {}:\n  {}", purpose, join(lines, "\n  "));
  }
}

void say_next(const std::string& purpose, const CommandWords& words) {
  say_next_lines(purpose, {command_of(words)});
}

CommandWords with_overrides(CommandWords words, const Overrides& overrides) {
  for (const std::string& assignment : overrides) {
    words.insert(words.end(), {"--set", assignment});
  }
  return words;
}

fs::path run_folder_for(const fs::path& input) {
  const fs::path whole = fs::weakly_canonical(fs::absolute(input));
  const fs::path name = whole.filename() == "manifest.toml" ? whole.parent_path().filename() : whole.stem();
  // A folder that is taken may hold another run, which would refuse the command.
  fs::path folder = "runs" / name;
  std::error_code unreadable;
  for (int number = 2; fs::exists(folder, unreadable); ++number) {
    folder = fmt::format("runs/{}-{}", name.string(), number);
  }
  return folder;
}

void propose_training(const ManifestSource& manifest) {
  say_next("train", with_overrides({"train", manifest.file, "--out", run_folder_for(manifest.file)},
                                   manifest.overrides));
}

void propose_use(const Run& run) {
  if (run.has_classifier()) {
    propose("predict, with your new images in place of main", "predict", run, {"main"}, "predictions.csv");
  } else {
    propose_closer_look(run, {"main"});
  }
}

void propose_prediction(const Run& run, const ImageSource& images) {
  if (run.has_classifier()) {
    propose("predict for the same images", "predict", run, images, "predictions.csv");
  } else {
    propose("write the images' features", "embed", run, images, "features.npy");
  }
}

void propose_closer_look(const Run& run, const ImageSource& images) {
  if (run.has_lens()) {
    propose("draw a heat map of each image", "explain", run, images, "maps");
  } else {
    propose("write the images' features", "embed", run, images, "features.npy");
  }
}

}  // namespace sidelight
