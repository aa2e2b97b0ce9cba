#include "fetch/hub.hpp"

#include <catch2/catch_test_macros.hpp>

#include "fake_hub.hpp"
#include "fetch/sha256.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

const std::string first_commit(40, 'a');
const std::string second(40, 'b');
constexpr const char* model_file = "model.safetensors";

std::string content_at(const std::string& revision) {
  return read_file(HubModel("lab/net", revision).file(model_file).value());
}

TEST_CASE("a download lands in the cache as Python lays it out, and a cached commit needs no hub") {
  FakeHub hub;
  hub.publish(first_commit, {{model_file, "weights"}});
  const HubModel model("lab/net", "main");
  CHECK(model.commit() == first_commit);
  const fs::path file = hub.cached_model() / "snapshots" / first_commit / model_file;
  CHECK(model.file(model_file) == file);
  CHECK(read_file(file) == "weights");
  CHECK(fs::read_symlink(file) == "../../blobs/" + sha256_of("weights"));
  CHECK(read_file(hub.cached_model() / "refs/main") == first_commit);
  CHECK_FALSE(model.file("config.json"));

  const size_t requests = hub.server.requests().size();
  CHECK(content_at(first_commit) == "weights");
  CHECK_FALSE(HubModel("lab/net", first_commit).file("config.json"));
  CHECK(hub.server.requests().size() == requests);

  const ScopedVariable elsewhere("HF_HUB_CACHE", (hub.home / "other").string());
  CHECK(content_at("main") == "weights");
  CHECK(fs::exists(hub.home / "other/models--lab--net/snapshots" / first_commit / model_file));
}

TEST_CASE("a branch follows the hub, and the cache when the hub cannot be asked") {
  FakeHub hub;
  hub.publish(first_commit, {{model_file, "old"}});
  {
    const ScopedVariable offline("HF_HUB_OFFLINE", "1");
    CHECK_THAT(error_of<MissingWeights>([] { content_at("main"); }),
               says("lab/net") && says("HF_HUB_OFFLINE"));
    CHECK(hub.server.requests().empty());
  }
  CHECK(content_at("main") == "old");
  hub.publish(second, {{model_file, "new"}});
  {
    const ScopedVariable offline("HF_HUB_OFFLINE", "True");
    CHECK(content_at("main") == "old");
    CHECK_THAT(error_of<MissingWeights>([] { content_at(second); }), says(model_file));
  }
  CHECK(content_at("main") == "new");
  CHECK(content_at(first_commit) == "old");
  hub.server.serve("/lab/net/resolve/main/config.json", {.status = 503});
  CHECK(content_at("main") == "new");
}

TEST_CASE("the token goes to the hub, and not to where it redirects") {
  FakeHub hub;
  hub.publish(first_commit, {{model_file, "weights"}});
  const ScopedVariable token("HF_TOKEN", "made-up-token\n");
  CHECK(content_at("main") == "weights");
  const std::string transcript = hub.server.transcript();
  CHECK_THAT(transcript.substr(0, transcript.find("\r\n\r\n") + 2),
             says("Authorization: Bearer made-up-token\r\n"));
  CHECK_THAT(transcript.substr(transcript.find("GET ")), says("Authorization: Bearer made-up-token\r\n"));
  CHECK_THAT(hub.store.transcript(), says("GET ") && !says("Authorization") && !says("made-up-token"));
}

TEST_CASE("the token is found where Hugging Face's client finds it") {
  const auto transcript_with = [](const char* variable, const std::string& value) {
    FakeHub hub;
    hub.publish(first_commit, {{model_file, "weights"}});
    hub.home.write("token", "made-up-usual\r\n");
    hub.home.write("other", "made-up-other");
    const ScopedVariable home("HOME", hub.home.path().string());
    const ScopedVariable changed(variable, value);
    CHECK(content_at("main") == "weights");
    CHECK_THAT(hub.store.transcript(), says("GET ") && !says("made-up"));
    return hub.server.transcript();
  };
  CHECK_THAT(transcript_with("HF_TOKEN", ""), says("Bearer made-up-usual\r\n"));
  CHECK_THAT(transcript_with("HF_TOKEN", "made-up-variable"), says("Bearer made-up-variable\r\n"));
  CHECK_THAT(transcript_with("HF_TOKEN_PATH", "~/other"), says("Bearer made-up-other\r\n"));
  CHECK_THAT(transcript_with("HF_TOKEN_PATH", "~/absent"), !says("Authorization"));
  CHECK_THAT(transcript_with("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"), !says("Authorization"));
}

TEST_CASE("a cached branch serves whatever the hub answers, unless it says that the branch is gone") {
  FakeHub hub;
  hub.publish(first_commit, {{model_file, "weights"}});
  REQUIRE(content_at("main") == "weights");
  const std::string path = "/lab/net/resolve/main/config.json";
  // 200 without a commit is what a proxy's own page gives.
  for (const int status : {200, 400, 401, 403, 404, 429, 500}) {
    hub.server.serve(path, {.status = status});
    CHECK(content_at("main") == "weights");
  }
  hub.server.serve(path, {.status = 403, .headers = {{"X-Repo-Commit", second}}});
  CHECK(content_at("main") == "weights");
  hub.server.serve(path, {.status = 404, .headers = {{"X-Error-Code", "RevisionNotFound"}}});
  CHECK_THAT(error_of([] { content_at("main"); }), says("at the revision main"));
}

TEST_CASE("a small file is followed within the hub and checked by its id in Git") {
  FakeHub hub;
  // What `echo hello | git hash-object --stdin` prints.
  const std::map<std::string, std::string> tag{{"ETag", "W/\"ce013625030ba8dba906f756967f9e9ca394464a\""}};
  hub.server.serve("/lab/net/resolve/" + first_commit + "/config.json",
                   {.status = 307, .location = "/moved"});
  hub.server.serve("/moved", {.body = "hullo\n", .headers = tag});
  const HubModel model("lab/net", first_commit);
  CHECK_THAT(error_of<Error>([&] { model.file("config.json"); }), says("arrived damaged"));
  hub.server.serve("/moved", {.body = "hello\n", .headers = tag});
  CHECK(read_file(model.file("config.json").value()) == "hello\n");
}

TEST_CASE("a download that is damaged or cut short leaves nothing in the cache") {
  FakeHub hub;
  hub.publish(first_commit, {{model_file, "weights"}});
  for (const auto& [body, complaint] :
       {std::pair{"weighty", "checksum"}, {"weigh", "5 bytes instead of 7"}, {"weightier", "more than"}}) {
    hub.store.serve("/" + sha256_of("weights"), {.body = body});
    CHECK_THAT(error_of<Error>([] { content_at("main"); }), says(complaint));
    CHECK(fs::is_empty(hub.cached_model() / "blobs"));
    CHECK_FALSE(fs::exists(hub.cached_model() / "snapshots"));
  }
}

TEST_CASE("refusals, and names that cannot be part of a path, are reported") {
  FakeHub hub;
  CHECK_THAT(error_of([] { content_at("main"); }), says("lab/net") && says("404") && says("HF_TOKEN"));
  CHECK_THAT(error_of([] { content_at("../main"); }), says("is not a branch"));
  const std::string path = "/lab/net/resolve/" + first_commit + "/" + model_file;
  hub.server.serve(path, {.status = 401});
  CHECK_THAT(error_of([] { content_at(first_commit); }), says("401") && says("HF_TOKEN"));
  hub.server.serve(path, {.body = "weights", .headers = {{"ETag", "../tag"}}});
  CHECK_THAT(error_of<Error>([] { content_at(first_commit); }), says("without a usable ETag"));
  hub.server.serve("/lab/net/resolve/main/config.json", {.headers = {{"X-Repo-Commit", "../commit"}}});
  CHECK_THAT(error_of<Error>([] { content_at("main"); }), says("without its commit"));

  CHECK(is_hub_name("timm/resnet18.a1_in1k"));
  for (const char* path_like : {"net", "./net", "../net", "/net", "~/net", "a/b/c", "net/"}) {
    CHECK_FALSE(is_hub_name(path_like));
  }
}

}  // namespace
}  // namespace sidelight::testing
