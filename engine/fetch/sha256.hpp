#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace sidelight {

class Sha256 {
 public:
  Sha256();

  void add(std::string_view bytes);
  /// The digest in lower-case hexadecimal. Nothing can be added afterwards.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

/// The digest of bytes that are all at hand.
std::string sha256_of(std::string_view bytes);

}  // namespace sidelight
