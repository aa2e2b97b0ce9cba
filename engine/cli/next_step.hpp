// A command ends with the likely next one, ready to paste into a shell.
#pragma once

#include "api/run.hpp"

namespace sidelight {

using CommandWords = std::vector<std::string>;

/// Takes the program's first argument, so that the commands start as the user's own did.
void name_program(const std::string& first_argument);

/// One word for a shell, which a program takes for no option.
std::string shell_word(std::string_view text);
/// The program's name, then the words. Only a word that starts with "--" is an option.
std::string command_of(const CommandWords& words);

/// Prints "Next, PURPOSE:" and a line for each command, unless the user has asked to stop.
void say_next_lines(const std::string& purpose, const std::vector<std::string>& lines);
void say_next(const std::string& purpose, const CommandWords& words);

/// The words, and a --set for each override.
CommandWords with_overrides(CommandWords words, const Overrides& overrides);
/// runs/NAME, after a manifest or a set of images.
fs::path run_folder_for(const fs::path& input);

void propose_training(const ManifestSource& manifest);
/// The first of `predict` and `embed` that the run serves, on its main images.
void propose_use(const Run& run);
void propose_prediction(const Run& run, const ImageSource& images);
/// `explain`, or `embed` for a run without a lens.
void propose_closer_look(const Run& run, const ImageSource& images);

}  // namespace sidelight
