#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace sidelight {

namespace fs = std::filesystem;

/// The whole file. Throws InputError, with the system's reason, if it cannot be read.
std::string read_file(const fs::path& path);

/// Replaces a leading "~/" with the home folder, as a shell would.
fs::path expand_home(std::string path);

/// Creates the folder and its parents. Throws InputError if that is not possible.
void create_folder(const fs::path& folder);

/// An open file descriptor whose failures name the file.
class OutputFile {
 public:
  enum class Mode { replace, append };

  OutputFile(fs::path path, Mode mode);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// Returns once what was written is on the disk.
  void sync();

 private:
  fs::path path_;
  int descriptor_;
};

/// A file that replaces its destination whole on commit(), or not at all, even if the process is killed.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path destination);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes) { file_.write(bytes); }
  void commit();

 private:
  fs::path destination_;
  fs::path partial_;
  OutputFile file_;
};

void write_file_atomically(const fs::path& path, std::string_view bytes);

}  // namespace sidelight
