#pragma once

#include <set>

#include "manifest/manifest.hpp"

namespace sidelight {

/// Marks limits that depend on the data or on other keys, which the schema therefore leaves out.
constexpr bool limits_vary = true;

/// What the reference and the schema say about a key. It is given where the key is read, and a second reading
/// needs none.
struct KeyHelp {
  KeyHelp(const char* text = "", const char* default_in_words = "", bool do_limits_vary = false)
      : meaning(text), default_text(default_in_words), has_varying_limits(do_limits_vary) {}

  const char* meaning;
  /// The default in words, if it depends on other things or stands for none.
  const char* default_text;
  bool has_varying_limits;
};

/// A key as it was read.
struct KeyDeclaration {
  sl::Value fallback;
  sl::Attributes limits;
  bool allows_square = false;
  std::string help;
  std::string default_text;
  bool has_varying_limits = false;
  /// How many keys were read before it.
  size_t position = 0;
};

/// Typed reading of a manifest. Reading a key declares it, so what is left unread is unknown, and what was
/// read is the manifest with every default written out. All errors are InputError, with file and line.
class Settings {
 public:
  explicit Settings(Manifest manifest) : manifest_(std::move(manifest)) {}

  struct Rules {
    /// See find_violation.
    sl::Attributes limits;
    /// A table whose key of the same name serves when the key itself is absent.
    std::string shared_table;
    /// One integer may stand for a pair of equal ones.
    bool allows_square = false;
    KeyHelp help;
  };

  /// The manifest's value, or else its default, or a plugin's suggestion, or `fallback`, whose type it has.
  sl::Value read(const std::string& key, const sl::Value& fallback, const Rules& rules);

  template <typename T>
  T get(const std::string& key, const T& fallback, KeyHelp help = {}, const sl::Attributes& limits = {}) {
    return read(key, fallback, {.limits = limits, .help = help}).template as<T>();
  }
  /// For a key that a run's manifest holds only if the user gave it. `usual` is the default to document.
  template <typename T>
  std::optional<T> get_if_given(const std::string& key, const T& usual, KeyHelp help,
                                const sl::Attributes& limits = {}) {
    if (find(key) != nullptr) {
      return get(key, usual, help, limits);
    }
    describe(key, usual, {.limits = limits, .help = help});
    return std::nullopt;
  }
  /// The choice that the key names. The choices must include `fallback`.
  template <typename Choice>
  Choice choose(const std::string& key, Choice fallback, KeyHelp help,
                std::initializer_list<std::pair<const char*, Choice>> choices) {
    std::string names;
    const char* usual = "";
    for (const auto& [name, choice] : choices) {
      names.append(name).append("\n");
      usual = choice == fallback ? name : usual;
    }
    const auto chosen = get<std::string>(key, usual, help, {{"choices", names}});
    auto found = choices.begin();
    while (chosen != found->first) {
      ++found;
    }
    return found->second;
  }
  std::string required_text(const std::string& key, KeyHelp help = {}, const sl::Attributes& limits = {});
  /// These two make the path absolute, from the folder of the file that gives it.
  fs::path required_path(const std::string& key, KeyHelp help = {});
  std::optional<fs::path> path_if_given(const std::string& key, KeyHelp help);

  /// The key's or table's entry, or null.
  const ManifestEntry* find(const std::string& key) const;
  /// Whether the key comes from a run's own manifest, which has every default of its time written out.
  bool is_from_run(const std::string& key) const;
  /// The names of the tables in a table whose names the user chooses.
  std::vector<std::string> tables_in(const std::string& table);
  /// The keys in a table and in the tables below it.
  std::vector<std::string> keys_in(const std::string& table) const;
  /// Gives a key the entry of another, unless it has one. Returns whether it did.
  bool inherit(const std::string& key, const std::string& from);
  /// Makes a key or table known without reading it.
  void declare(const std::string& key);
  /// Makes a key known without reading it, and gives it a row in the reference.
  void describe(const std::string& key, const sl::Value& fallback, const Rules& rules);
  /// Makes the table known, and the written-out manifest hold it, even if no key of it is read.
  void keep_table(const std::string& table);
  /// Makes the written-out manifest hold `value` for the key.
  void record(const std::string& key, const sl::Value& value);
  /// Forgets a key that a later layer of the manifest has made meaningless.
  void discard(const std::string& key) { manifest_.entries.erase(key); }

  /// Forgets the named keys of the table that were given in an earlier layer than its key `cause`.
  void discard_older(const std::string& table, const std::string& cause,
                     std::initializer_list<const char*> names);

  /// Declares a key, and says that the value of the key `cause`, if any, leaves it without effect. `reason`
  /// continues "KEY has no effect". refuse_unknown_keys refuses it if the user typed it for this run: not if
  /// it is inherited, a run's own, in a sweep, or from an earlier layer than its cause.
  void mark_idle(const std::string& key, const std::string& cause, const std::string& reason);
  bool is_idle(const std::string& key) const { return idle_.contains(key); }

  void suggest(const std::string& key, const sl::Value& value) { suggestions_.insert_or_assign(key, value); }
  const sl::Value* suggestion(const std::string& key) const;
  /// The names of the tables in `table` for which any key is suggested.
  std::vector<std::string> suggested_tables_in(const std::string& table) const;
  void drop_suggestions(const std::string& table);

  /// `reason` continues a sentence that starts with the key.
  [[noreturn]] void refuse(const std::string& key, const std::string& reason) const;
  /// For a key that is absent: refuses any that looks like a misspelling of it.
  void refuse_near_miss(const std::string& key) const;
  /// Refuses any key directly in the table that has not been declared.
  void refuse_unknown_keys_in(const std::string& table) const;
  /// Refuses an unknown key in any table, and then any idle key.
  void refuse_unknown_keys() const;

  const KeyValues& resolved() const { return resolved_; }
  const Manifest& manifest() const { return manifest_; }
  const std::map<std::string, KeyDeclaration>& declarations() const { return declarations_; }
  const std::map<std::string, sl::Value>& suggestions() const { return suggestions_; }

 private:
  struct Idleness {
    std::string cause;
    std::string reason;
  };

  void refuse_idle_keys() const;
  sl::Value checked(const std::string& key, const ManifestEntry& entry, int32_t kind,
                    const Rules& rules) const;
  [[noreturn]] void refuse_unknown(const std::string& key) const;

  Manifest manifest_;
  std::map<std::string, sl::Value> suggestions_;
  /// Keys, and the tables above them.
  std::set<std::string> declared_;
  std::map<std::string, Idleness> idle_;
  KeyValues resolved_;
  std::map<std::string, KeyDeclaration> declarations_;
};

}  // namespace sidelight
