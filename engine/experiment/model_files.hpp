// Where a model's tensors are: in a file, in a folder or on the Hugging Face hub.
#pragma once

#include "experiment/pretrained_model.hpp"

namespace sidelight {

/// Whether the text ends as the name of a file of weights does.
bool names_weights_file(const std::string& text);

/// Opens weights on this machine, and sets `revision` to their checksum. If it has one, they must match it.
PretrainedModel open_local_model(const fs::path& path, std::string& revision);

/// Opens a model of the hub, and sets `revision` to its commit.
PretrainedModel open_hub_model(const std::string& name, std::string& revision);

}  // namespace sidelight
