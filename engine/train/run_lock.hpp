#pragma once

#include "base/files.hpp"

namespace sidelight {

/// Keeps other processes from writing to a run. The system releases it if the process dies.
class RunLock {
 public:
  /// Creates the folder if need be, and removes it again if it stays empty. Throws InputError if another
  /// process has the lock, or the folder is read-only.
  explicit RunLock(const fs::path& folder);
  RunLock(const RunLock&) = delete;
  RunLock& operator=(const RunLock&) = delete;
  ~RunLock();

 private:
  /// False if the holder before removed the file meanwhile.
  bool lock_file();

  fs::path created_folder_;
  /// Not the folder itself: NFS locks only what is open for writing.
  fs::path file_;
  int descriptor_ = -1;
};

}  // namespace sidelight
