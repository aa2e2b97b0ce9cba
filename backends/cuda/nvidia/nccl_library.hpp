#pragma once

#include <nccl.h>

// clang-format off
#define SIDELIGHT_NCCL_FUNCTIONS(X) \
  X(ncclAllReduce) X(ncclCommDestroy) X(ncclCommGetAsyncError) X(ncclCommInitRank) X(ncclGetErrorString) \
  X(ncclGetUniqueId) X(ncclGroupEnd) X(ncclGroupStart)
// clang-format on

namespace sidelight::cuda {

/// The functions of NCCL that the backend calls, under their own names.
struct NcclLibrary {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define SIDELIGHT_NCCL_MEMBER(name) decltype(&::name) name;
  SIDELIGHT_NCCL_FUNCTIONS(SIDELIGHT_NCCL_MEMBER)
#undef SIDELIGHT_NCCL_MEMBER
};

/// Opens the library on first use, since one GPU needs none. Throws InputError if it is not installed.
const NcclLibrary& nccl_library();

}  // namespace sidelight::cuda
