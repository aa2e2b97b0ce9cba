// Models on the Hugging Face hub, or on the server that $HF_ENDPOINT names.
#pragma once

#include "base/error.hpp"
#include "fetch/hub_cache.hpp"

namespace sidelight {

/// The weights are not on this machine and cannot be fetched now.
class MissingWeights : public InputError {
 public:
  using InputError::InputError;
};

/// Whether the text has the form "owner/name".
bool is_hub_name(std::string_view text);

/// One commit of a model. Throws MissingWeights if it needs the hub and cannot ask it, InputError if the hub
/// refuses, and Error if a transfer fails.
class HubModel {
 public:
  /// A branch or tag is looked up on the hub, or else in the cache. A cached commit needs no network.
  HubModel(std::string name, const std::string& revision);

  const std::string& commit() const { return commit_; }
  /// Downloads the file unless it is cached. Nothing if the model has no such file.
  std::optional<fs::path> file(const std::string& file_name) const;

 private:
  std::string look_up(const std::string& reference) const;

  std::string name_;
  HubCache cache_;
  std::string commit_;
};

}  // namespace sidelight
