// Runs the built program, as a user would.
#pragma once

#include <nlohmann/json.hpp>

#include "support/tiny_project.hpp"

namespace sidelight::testing {

using Words = std::vector<std::string>;

struct Outcome {
  /// The exit status, or 128 plus the signal that ended the process.
  int status;
  /// Standard output and standard error together.
  std::string output;
};

class Process {
 public:
  Process(const fs::path& executable, const Words& arguments);
  explicit Process(const Words& arguments);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void send(int signal) const;
  /// Returns once the file has that many lines.
  void wait_for_lines(const fs::path& file, int64_t lines) const;
  Outcome wait();

 private:
  ScratchFolder scratch_;
  int id_ = 0;
};

Outcome sidelight(const Words& arguments);
/// Fails the test, with the output, unless the status is 0. Returns the output.
std::string succeed(const Words& arguments);
/// The same for status 2.
std::string refuse(const Words& arguments);

/// `train` on the project's manifest with side information, into a folder of the project.
Words train_words(const TinyProject& project, const std::string& run, const Words& more = {});

nlohmann::json read_json(const fs::path& file);
std::vector<nlohmann::json> read_json_lines(const fs::path& file);
/// Of one encoder's scores in results.json.
inline double linear_accuracy(const nlohmann::json& scores) {
  return scores.at("linear").at("accuracy").get<double>();
}
/// The content of each file directly in a folder.
std::map<std::string, std::string> files_in(const fs::path& folder);
/// Checks that two finished runs have the same encoder, log and scores, bit for bit.
void check_same_run(const fs::path& a, const fs::path& b);

}  // namespace sidelight::testing
