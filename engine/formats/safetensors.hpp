// The safetensors format. Tensors are read and written one at a time, so a file never sits in memory whole.
#pragma once

#include <fstream>
#include <functional>

#include "base/files.hpp"
#include "graph/host_tensor.hpp"

namespace sidelight {

using TensorTypes = std::map<std::string, TensorType>;
using Metadata = std::map<std::string, std::string>;

/// Replaces the file atomically. Equal content gives equal bytes.
void write_safetensors(const fs::path& file, const TensorTypes& types, const Metadata& metadata,
                       const std::function<HostTensor(const std::string&)>& tensor_of);

/// F16 and BF16 tensors appear as F32. All errors are InputError and name the file.
class SafetensorsReader {
 public:
  /// Checks the whole header against the size of the file.
  explicit SafetensorsReader(fs::path file);

  const fs::path& file() const { return file_; }
  const TensorTypes& types() const { return types_; }
  const Metadata& metadata() const { return metadata_; }
  HostTensor read(const std::string& name) const;

 private:
  void parse_header(const std::string& header, uint64_t data_start, uint64_t data_bytes);
  HostTensor read_as_stored(const std::string& name, const TensorType& type) const;

  fs::path file_;
  /// Kept open, so that all tensors come from one file even if a run replaces it meanwhile.
  mutable std::ifstream stream_;
  TensorTypes types_;
  Metadata metadata_;
  std::map<std::string, uint64_t> positions_;
  /// For the tensors that are stored in 16 bits.
  std::map<std::string, float (*)(uint16_t)> widenings_;
};

}  // namespace sidelight
