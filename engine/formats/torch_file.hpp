// The files that `torch.save` writes, as a zip archive or in the form before PyTorch 1.6.
#pragma once

#include <map>
#include <memory>

#include "formats/input_file.hpp"
#include "graph/host_tensor.hpp"

namespace sidelight {

/// By its first bytes.
bool is_torch_file(const fs::path& file);

/// Finds the floating-point tensors in a file's dictionaries and lists, and skips every other object. All
/// errors are InputError and name the file.
class TorchFile {
 public:
  explicit TorchFile(const fs::path& file);

  /// A name is the keys that lead to the tensor, joined by dots.
  std::map<std::string, Shape> shapes() const;
  HostTensor read(const std::string& name) const;

  struct NumberForm;
  /// A strided view of a storage.
  struct View {
    std::string storage;
    const NumberForm* form = nullptr;
    int64_t first = 0;
    Shape shape;
    Shape strides;
    /// The numbers of the storage from `first` to the last that it shows.
    int64_t span = 0;
  };
  struct ByteRange {
    uint64_t offset = 0;
    uint64_t bytes = 0;
  };

 private:
  void read_archive();
  void read_stream();

  std::shared_ptr<const InputFile> file_;
  std::map<std::string, View> views_;
  std::map<std::string, ByteRange> storages_;
};

}  // namespace sidelight
