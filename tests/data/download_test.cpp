#include "data/catalogue/download.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <chrono>

#include "data/catalogue/named_sets.hpp"
#include "fetch/http.hpp"
#include "fetch/sha256.hpp"
#include "loopback_server.hpp"
#include "samples.hpp"

using namespace sidelight;
using namespace sidelight::testing;
using Catch::Matchers::ContainsSubstring;

namespace {

using Names = std::vector<std::string>;

std::vector<TarEntry> cifar100_entries() {
  return {{"cifar-100-binary/", "", TarEntry::Kind::folder},
          {"cifar-100-binary/train.bin", cifar_file({7, 99}, true)},
          {"cifar-100-binary/test.bin", cifar_file({3}, true)}};
}

/// A server, and an empty data folder to download into.
struct Site {
  LoopbackServer server;
  ScratchFolder scratch;
  fs::path root = scratch / "data";
  ScopedVariable variable{"SIDELIGHT_DATA", root.string()};
  std::string said;

  RemoteFile publish(const std::string& name, const std::string& content) {
    server.serve("/" + name, {.body = content});
    return {name, std::ssize(content), sha256_of(content)};
  }

  CatalogueEntry publish_cifar100(const std::string& archive = tar_gz_file(cifar100_entries())) {
    return {"cifar100", server.url(), {publish("set.tar.gz", archive)}};
  }

  CatalogueEntry publish_mnist() {
    return {"mnist",
            server.url() + "/",
            {publish("train-images-idx3-ubyte.gz", gzipped(mnist_images({10, 20}))),
             publish("train-labels-idx1-ubyte.gz", gzipped(mnist_labels({1, 2}))),
             publish("t10k-images-idx3-ubyte.gz", gzipped(mnist_images({30}))),
             publish("t10k-labels-idx1-ubyte.gz", gzipped(mnist_labels({3})))}};
  }

  void get(const CatalogueEntry& entry, const std::string& mirror = "") {
    download(entry, root, mirror, [&](const std::string& line) { said += line + "\n"; });
  }

  /// The error of a download that must fail and leave no file behind.
  std::string failure(const CatalogueEntry& entry) {
    std::string message = error_of<Error>([&] { get(entry); });
    CHECK(fs::is_empty(root));
    CHECK(count_in(scratch.path()) == 1);
    return message;
  }

  static int64_t count_in(const fs::path& folder) {
    return std::distance(fs::directory_iterator(folder), {});
  }
};

Values training_labels(const std::string& dataset) {
  return labels_of(*open_image_set({.dataset = dataset}, std::nullopt));
}

}  // namespace

TEST_CASE("SHA-256 gives the standard's example") {
  CHECK(sha256_of("abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST_CASE("the catalogue covers every named set") {
  for (const std::string& name : named_set_names()) {
    Names parts;
    for (const CatalogueEntry& entry : catalogue_entries(name)) {
      parts.push_back(entry.name);
      CHECK(entry.base_url.starts_with("https://"));
      for (const RemoteFile& file : entry.files) {
        CHECK(file.sha256.size() == 64);
      }
    }
    CHECK(parts == (name.find('_') != std::string::npos ? Names{"cifar10", "mnist"} : Names{name}));
  }
  CHECK_THAT(error_of([] { catalogue_entries("minst"); }), ContainsSubstring("did you mean 'mnist'"));
}

TEST_CASE("an archive or a list of files becomes a set that opens") {
  Site site;
  site.get(site.publish_cifar100());
  site.get(site.publish_mnist());
  CHECK(training_labels("cifar100") == Values{7, 99});
  CHECK(training_labels("mnist") == Values{1, 2});
  CHECK(Site::count_in(site.root) == 2);
  CHECK(Site::count_in(site.root / "cifar-100-binary") == 2);
  CHECK_THAT(site.said, ContainsSubstring("downloading " + site.server.url() + "/set.tar.gz") &&
                            ContainsSubstring("mnist is ready"));
}

TEST_CASE("a mirror replaces the base address, and redirects are followed") {
  Site site;
  const CatalogueEntry entry = site.publish_cifar100();
  site.server.serve("/mirror/set.tar.gz", {.status = 302, .location = "/set.tar.gz"});
  site.get(entry, site.server.url() + "/mirror");
  CHECK(site.server.requests() == Names{"/mirror/set.tar.gz", "/set.tar.gz"});
  CHECK(training_labels("cifar100") == Values{7, 99});
}

TEST_CASE("a failed transfer says why and leaves nothing") {
  Site site;
  const CatalogueEntry entry = site.publish_mnist();
  const std::string path = "/" + entry.files.back().name;
  const size_t bytes = entry.files.back().bytes;
  const auto failure_with = [&](const Reply& reply) {
    site.server.serve(path, reply);
    std::string message = site.failure(entry);
    CHECK_THAT(message, ContainsSubstring(site.server.url() + path));
    return message;
  };

  CHECK_THAT(failure_with({.status = 404}), ContainsSubstring("error: 404"));
  CHECK_THAT(failure_with({.body = "cut", .claimed_length = bytes}), ContainsSubstring("cannot download"));
  CHECK_THAT(failure_with({.body = "short"}), ContainsSubstring("sent 5 bytes"));
  CHECK_THAT(failure_with({.body = std::string(bytes, 'x')}), ContainsSubstring("checksum"));
  CHECK_THAT(failure_with({.body = std::string(bytes + 1, 'x')}),
             ContainsSubstring("more than the expected"));
  CHECK_THAT(failure_with({.status = 302, .location = path}), ContainsSubstring("redirects"));
}

TEST_CASE("only http and https are used") {
  Site site;
  const CatalogueEntry entry = site.publish_cifar100();
  const ScratchFolder local;
  local.write("set.tar.gz", tar_gz_file(cifar100_entries()));
  const std::string local_url = "file://" + local.path().string();

  CHECK_THAT(error_of([&] { site.get(entry, local_url); }), ContainsSubstring("must start with http"));
  site.server.serve("/set.tar.gz", {.status = 302, .location = local_url + "/set.tar.gz"});
  CHECK_THAT(site.failure(entry), ContainsSubstring("\"file\""));
}

TEST_CASE("a transfer takes no more than it expects, and gives up on a silent server") {
  LoopbackServer server;
  server.serve("/long", {.body = std::string(1 << 20, 'x')});
  server.serve("/silent", {.claimed_length = 10, .stall = true});
  size_t received = 0;
  const auto count = [&](std::string_view piece) { received += piece.size(); };

  CHECK_THROWS_AS(http_get(server.url() + "/long", 50'000, count), Error);
  CHECK(received <= 50'000);
  CHECK_THAT(error_of<Error>([&] { http_get(server.url() + "/silent", 10, count, {.stall_seconds = 1}); }),
             ContainsSubstring("too slow"));
}

TEST_CASE("an archive with a bad entry is refused") {
  Site site;
  const auto failure_with = [&](const TarEntry& extra) {
    std::vector<TarEntry> entries = cifar100_entries();
    entries.push_back(extra);
    return site.failure(site.publish_cifar100(tar_gz_file(entries)));
  };
  CHECK_THAT(failure_with({"../escaped", "x"}), ContainsSubstring("'../escaped' leads outside"));
  CHECK_THAT(failure_with({"cifar-100-binary/../../../escaped", "x"}), ContainsSubstring("leads outside"));
  CHECK_THAT(failure_with({site.scratch / "escaped", "x"}), ContainsSubstring("leads outside"));
  CHECK_THAT(failure_with({"link", site.scratch.path(), TarEntry::Kind::symbolic_link}),
             ContainsSubstring("not a regular file"));
  CHECK_THAT(failure_with({"link", "cifar-100-binary/test.bin", TarEntry::Kind::hard_link}),
             ContainsSubstring("not a regular file"));
  CHECK_THAT(failure_with({"cifar-100-binary/test.bin", "x"}), ContainsSubstring("unusable"));

  const std::string whole = tar_gz_file(cifar100_entries());
  CHECK_THAT(site.failure(site.publish_cifar100(whole.substr(0, whole.size() / 2))),
             ContainsSubstring("cannot unpack set.tar.gz"));
}

TEST_CASE("a set that is already there is checked and left alone") {
  Site site;
  const CatalogueEntry entry = site.publish_cifar100();
  site.scratch.write("data/cifar-100-binary/train.bin", cifar_file({5}, true));
  CHECK_THAT(error_of([&] { site.get(entry); }),
             ContainsSubstring("test.bin") && ContainsSubstring("remove"));

  site.scratch.write("data/cifar-100-binary/test.bin", cifar_file({5}, true));
  site.get(entry);
  CHECK_THAT(site.said, ContainsSubstring("cifar100 is already in"));
  CHECK(site.server.requests().empty());
  CHECK(training_labels("cifar100") == Values{5});
}

TEST_CASE("an empty folder is filled, also through a link") {
  Site site;
  fs::create_directories(site.root / "mnist");
  fs::create_directories(site.scratch / "disk/sets");
  fs::create_directory_symlink(site.scratch / "disk/sets", site.root / "cifar-100-binary");
  site.get(site.publish_mnist());
  site.get(site.publish_cifar100());
  CHECK(training_labels("mnist") == Values{1, 2});
  CHECK(fs::exists(site.scratch / "disk/sets/train.bin"));
}

TEST_CASE("what a killed download left is removed after a day") {
  Site site;
  const fs::path old = site.scratch.write("data/.sidelight-download-old/part", "x").parent_path();
  const fs::path recent = site.scratch.write("data/.sidelight-download-recent/part", "x").parent_path();
  const fs::path unrelated = site.scratch.write("data/other/part", "x").parent_path();
  for (const fs::path& folder : {old, unrelated}) {
    fs::last_write_time(folder, fs::last_write_time(folder) - std::chrono::hours(25));
  }
  site.get(site.publish_mnist());
  CHECK(!fs::exists(old));
  CHECK(fs::exists(recent));
  CHECK(fs::exists(unrelated));
}

TEST_CASE("a digit set asks the mirror only for the part that is missing") {
  Site site;
  for (const char* batch :
       {"data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4", "data_batch_5", "test_batch"}) {
    site.scratch.write("data/cifar-10-batches-bin/" + std::string(batch) + ".bin", cifar_file({0}));
  }
  const auto quietly = [](const std::string& /*line*/) {};
  CHECK_THAT(error_of<Error>([&] { download_named_set("u_cifar10", site.root, site.server.url(), quietly); }),
             ContainsSubstring("error: 404"));
  CHECK(site.server.requests() == Names{"/train-images-idx3-ubyte.gz"});
}

TEST_CASE("certificates come from the environment, else from a file that exists") {
  const ScratchFolder folder;
  const fs::path built_in = folder.write("cacert.pem", "");
  const ScopedVariable no_curl_bundle("CURL_CA_BUNDLE", std::nullopt);
  const ScopedVariable no_ssl_file("SSL_CERT_FILE", std::nullopt);
  CHECK(certificate_bundle(built_in) == built_in);

  const fs::path fallback = certificate_bundle(folder / "moved-away.pem");
  CHECK((fallback.empty() || fs::is_regular_file(fallback)));

  const ScopedVariable chosen("SSL_CERT_FILE", "ours.pem");
  CHECK(certificate_bundle(built_in) == "ours.pem");
}
