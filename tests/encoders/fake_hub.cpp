#include "fake_hub.hpp"

#include <fmt/format.h>

#include "fetch/sha256.hpp"

namespace sidelight::testing {

void FakeHub::publish(const std::string& commit, const std::map<std::string, std::string>& files) {
  for (const char* name : {"config.json", "preprocessor_config.json", "model.safetensors"}) {
    Reply reply{.status = 404, .headers = {{"X-Error-Code", "EntryNotFound"}}};
    if (files.contains(name)) {
      const std::string& content = files.at(name);
      const std::string checksum = sha256_of(content);
      store.serve("/" + checksum, {.body = content});
      reply = {.status = 302,
               .location = store.url() + "/" + checksum,
               .headers = {{"X-Linked-Etag", '"' + checksum + '"'},
                           {"X-Linked-Size", std::to_string(content.size())}}};
    }
    reply.headers["X-Repo-Commit"] = commit;
    for (const std::string& revision : {std::string("main"), commit}) {
      server.serve(fmt::format("/lab/net/resolve/{}/{}", revision, name), reply);
    }
  }
}

}  // namespace sidelight::testing
