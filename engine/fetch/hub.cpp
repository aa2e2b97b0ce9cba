#include "fetch/hub.hpp"

#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <fstream>

#include "base/context.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "fetch/http.hpp"
#include "fetch/sha256.hpp"

namespace sidelight {
namespace {

constexpr int most_hub_redirects = 10;
constexpr size_t sha1_digits = 40;
constexpr size_t sha256_digits = 64;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_on(const char* name) {
  std::string value = variable(name);
  std::ranges::transform(value, value.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::string endpoint() {
  std::string url = variable("HF_ENDPOINT");
  if (url.empty()) {
    return "https://huggingface.co";
  }
  if (!url.starts_with("http://") && !url.starts_with("https://")) {
    throw InputError("HF_ENDPOINT is '{}', but must start with http:// or https://", url);
  }
  return url.erase(url.find_last_not_of('/') + 1);
}

/// From where Hugging Face's own client looks for it. Only requests to endpoint() carry it.
std::string token() {
  if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
    return "";
  }
  std::string text = variable("HF_TOKEN");
  text = text.empty() ? variable("HUGGING_FACE_HUB_TOKEN") : text;
  if (text.empty()) {
    // On a cluster the file may be another user's, and a public model needs no token.
    std::getline(std::ifstream(hub_token_file()), text, '\0');
  }
  std::erase_if(text, [](unsigned char letter) { return std::isspace(letter) != 0; });
  return text;
}

/// Whether the text is safe as one part of a path or an address.
bool is_plain(std::string_view text) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '.';
  };
  return !text.empty() && text[0] != '.' && std::ranges::all_of(text, is_allowed);
}

std::string url_of(const std::string& model, const std::string& revision, const std::string& file) {
  std::string escaped;
  for (const char letter : revision) {
    escaped += letter == '/' ? "%2F" : std::string(1, letter);
  }
  return fmt::format("{}/{}/resolve/{}/{}", endpoint(), model, escaped, file);
}

/// The first of the headers that is there.
std::string header(const HttpHead& head, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto found = head.headers.find(name); found != head.headers.end()) {
      return found->second;
    }
  }
  return "";
}

/// Follows redirects within the hub. One that leaves it, for a file store, already describes the file.
HttpHead ask(std::string url) {
  if (is_on("HF_HUB_OFFLINE")) {
    throw MissingWeights("HF_HUB_OFFLINE forbids a download");
  }
  const std::string origin = url.substr(0, url.find('/', url.find("//") + 2));
  for (int redirects = 0; redirects <= most_hub_redirects; ++redirects) {
    HttpHead head;
    try {
      head = http_head(url, {.connect_seconds = 10}, token());
    } catch (const Error& reason) {
      throw MissingWeights("{}", reason.what());
    }
    if (head.status >= 500 || head.status == 429) {
      throw MissingWeights("{} answers with the status {}", url, head.status);
    }
    const std::string location = header(head, {"location"});
    const bool is_relative = location.starts_with('/') && !location.starts_with("//");
    if (head.status / 100 != 3 || !(is_relative || location.starts_with(origin + '/')) ||
        head.headers.contains("x-linked-size")) {
      return head;
    }
    url = is_relative ? origin + location : location;
  }
  throw Error("{} redirects more than {} times", url, most_hub_redirects);
}

[[noreturn]] void report_refusal(const std::string& model, const std::string& revision, long status) {
  throw InputError(
      "{} does not offer the model {} at the revision {} (status {}); check the name, and if the model is "
      "private or gated, log in with `hf auth login` or set HF_TOKEN",
      endpoint(), model, revision, status);
}

/// The hub's name for a file's content: its SHA-256 if it is large, or else its id in Git.
std::string content_tag(const HttpHead& head, const std::string& url) {
  std::string tag = header(head, {"x-linked-etag", "etag"});
  if (tag.starts_with("W/")) {
    tag.erase(0, 2);
  }
  std::erase(tag, '"');
  if (!is_plain(tag)) {
    throw Error("{} comes without a usable ETag; check HF_ENDPOINT", url);
  }
  return tag;
}

int64_t content_bytes(const HttpHead& head, const std::string& url) {
  // A redirect's own length is not the file's.
  const std::string text = head.status == 200 ? header(head, {"x-linked-size", "content-length"})
                                              : header(head, {"x-linked-size"});
  const int64_t bytes = parse_integer(text).value_or(-1);
  if (bytes < 0) {
    throw Error("{} comes without its size; check HF_ENDPOINT", url);
  }
  return bytes;
}

std::string git_id(const std::string& content) {
  const std::string object = fmt::format("blob {}", content.size()) + '\0' + content;
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(object.data()), object.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

void fetch(const std::string& url, int64_t bytes, const std::string& tag, AtomicFile& output) {
  remark("downloading {} ({})", url, format_bytes(bytes));
  Sha256 checksum;
  std::string small_file;
  const auto receive = [&](std::string_view piece) {
    output.write(piece);
    checksum.add(piece);
    if (tag.size() == sha1_digits) {
      small_file += piece;
    }
  };
  http_get(url, bytes, receive, {}, token());
  if (tag.size() != sha1_digits && tag.size() != sha256_digits) {
    remark("warning: the server gives no checksum for {}, so only its size was checked", url);
    return;
  }
  if (const std::string found = tag.size() == sha1_digits ? git_id(small_file) : checksum.finish();
      found != tag) {
    throw Error("{} arrived damaged: its checksum is {} instead of {}; try again", url, found, tag);
  }
}

}  // namespace

bool is_hub_name(std::string_view text) {
  const size_t slash = text.find('/');
  return slash != std::string_view::npos && is_plain(text.substr(0, slash)) &&
         is_plain(text.substr(slash + 1));
}

HubModel::HubModel(std::string name, const std::string& revision)
    : name_(std::move(name)), cache_(name_), commit_(is_commit(revision) ? revision : look_up(revision)) {}

std::string HubModel::look_up(const std::string& reference) const {
  const auto is_plain_part = [](const fs::path& part) { return is_plain(part.string()); };
  if (reference.empty() || !std::ranges::all_of(fs::path(reference), is_plain_part)) {
    throw InputError("the revision '{}' is not a branch, a tag or a commit", reference);
  }
  const std::string url = url_of(name_, reference, "config.json");
  HttpHead head;
  try {
    head = ask(url);
  } catch (const MissingWeights& reason) {
    if (const std::optional<std::string> cached = cache_.commit_of(reference)) {
      return *cached;
    }
    throw MissingWeights("{} is not in {}, and {}", name_, cache_.folder().parent_path().string(),
                         reason.what());
  }
  // The hub names the commit even if that has no such file.
  std::string commit = header(head, {"x-repo-commit"});
  if (!is_commit(commit) || (head.status >= 400 && head.status != 404)) {
    // As in Hugging Face's client, only its word that there is no such revision outweighs the cache.
    const std::optional<std::string> cached = cache_.commit_of(reference);
    if (cached && header(head, {"x-error-code"}) != "RevisionNotFound") {
      remark("warning: {} does not say which commit {} of {} is now (status {}), so the cached {} is used",
             endpoint(), reference, name_, head.status, *cached);
      return *cached;
    }
    if (head.status >= 400) {
      report_refusal(name_, reference, head.status);
    }
    throw Error("{} comes without its commit; check HF_ENDPOINT", url);
  }
  cache_.set_commit(reference, commit);
  return commit;
}

std::optional<fs::path> HubModel::file(const std::string& file_name) const {
  fs::path path = cache_.path_of(commit_, file_name);
  if (fs::exists(path)) {
    return path;
  }
  if (cache_.is_known_absent(commit_, file_name)) {
    return std::nullopt;
  }
  const std::string url = url_of(name_, commit_, file_name);
  HttpHead head;
  try {
    head = ask(url);
  } catch (const MissingWeights& reason) {
    throw MissingWeights("{} is not there, and {}", path.string(), reason.what());
  }
  const std::string code = header(head, {"x-error-code"});
  if (head.status == 404 && (code.empty() || code == "EntryNotFound")) {
    // Without the hub's own word for it, a mirror may only lack the file for now.
    if (!code.empty()) {
      cache_.set_absent(commit_, file_name);
    }
    return std::nullopt;
  }
  if (head.status >= 400) {
    report_refusal(name_, commit_, head.status);
  }
  const std::string tag = content_tag(head, url);
  cache_.add(commit_, file_name, tag,
             [&](AtomicFile& output) { fetch(url, content_bytes(head, url), tag, output); });
  return path;
}

}  // namespace sidelight
