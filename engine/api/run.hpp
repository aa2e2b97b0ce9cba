// A run folder, and what can be made of it.
#pragma once

#include "api/inputs.hpp"

namespace sidelight {

/// Scores and verdicts, to be read by people.
struct Summary {
  struct Verdict {
    std::string headline;
    std::string detail;
  };

  /// In aligned columns. Empty where several runs are compared.
  std::string table;
  std::vector<Verdict> verdicts;
  /// Where several are compared, the folder of the chosen run, or of the chosen setting's first.
  fs::path chosen;

  std::string text() const;
};

/// It holds only the folder's path, so it is never out of date.
class Run {
 public:
  explicit Run(fs::path folder) : folder_(std::move(folder)) {}

  const fs::path& folder() const { return folder_; }
  fs::path manifest_file() const;
  fs::path encoder_file() const;
  fs::path evaluations_folder() const;
  fs::path report_file() const;
  /// Where `fit` lists images without labels, from the least like the side images down.
  fs::path ranking_file() const;

  /// Throws InputError, saying what is missing, unless the folder holds a run.
  void need_run() const;
  bool is_finished() const;
  bool has_lens() const;
  /// Whether its default evaluation has saved what `predict` needs.
  bool has_classifier() const;
  /// These two throw InputError while the run is unfinished.
  std::string results_json() const;
  Summary summary() const;
  /// Of an evaluation's classifier; without a name, of the first that the run had.
  std::vector<std::string> classes(const std::string& classifier) const;

 private:
  fs::path folder_;
};

/// Scores a run, also with the sets and evaluations in `more`, which may be empty. A run that is training is
/// only read.
Summary evaluate_run(const Context& context, const Run& scored, const ManifestSource& more);
/// Scores a manifest's pretrained weights. `out`, unless it is empty, becomes a run.
Summary evaluate_weights(const Context& context, const ManifestSource& manifest, const fs::path& out);

/// One page about a run, or a comparison of several.
Summary report(const Context& context, const std::vector<Run>& runs, const Destination& out);

struct Audit {
  int64_t side_images = 0;
  /// Those that look more like main images than like the other side images.
  int64_t suspects = 0;
  /// The ten highest scores, in aligned columns.
  std::string most_suspect;
  /// A phrase that says whether something as simple as size tells main images from side images.
  std::string shortcuts;
  fs::path table;
  fs::path sheet;
};
Audit audit(const Context& context, const Run& audited, bool is_forced);

/// What an exported model takes, and whether it lacks the run's lens.
struct Exported {
  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;
  bool takes_pictures = true;
  bool lacks_lens = false;
};
/// To .onnx or .safetensors. `classifier` names an evaluation, or is empty for none.
Exported export_run(const Context& context, const Run& exported, const std::string& classifier,
                    const Destination& destination);

}  // namespace sidelight
