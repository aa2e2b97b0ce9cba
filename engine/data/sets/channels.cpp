#include "data/sets/channels.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

/// Keeps what is not ASCII, such as a Greek letter, and a '+' or '-' at the end, which tell markers apart.
std::string folded(const std::string& name) {
  std::string letters;
  for (const unsigned char character : name) {
    if (character >= 128 || std::isalnum(character) != 0) {
      letters += static_cast<char>(std::tolower(character));
    }
  }
  return name.ends_with('+') || name.ends_with('-') ? letters + name.back() : letters;
}

int64_t find_channel(const std::string& wanted, const ChannelNames& names) {
  if (const auto exact = std::ranges::find(names, wanted); exact != names.end()) {
    return exact - names.begin();
  }
  if (std::ranges::count(names, folded(wanted), folded) != 1) {
    throw InputError("has no channel '{}'; {}", wanted, suggest_name(wanted, names));
  }
  return std::ranges::find(names, folded(wanted), folded) - names.begin();
}

}  // namespace

bool stand_for_indices(const ChannelNames& names) {
  return !names.empty() && std::ranges::all_of(names, [](const std::string& name) {
    return name.size() > 1 && name[0] == '#' && name.find_first_not_of("0123456789", 1) == std::string::npos;
  });
}

ChannelNames make_distinct(ChannelNames names) {
  std::set<std::string> taken;
  for (std::string& name : names) {
    const std::string given = name;
    for (int copy = 2; !taken.insert(name).second; ++copy) {
      name = given + "_" + std::to_string(copy);
    }
  }
  return names;
}

ChannelNames names_for_indices(const Integers& indices) {
  ChannelNames names;
  for (const int64_t index : indices) {
    names.push_back("#" + std::to_string(index));
  }
  return names;
}

Integers find_channels(const ChannelNames& wanted, const ChannelNames& names) {
  Integers indices;
  for (const std::string& name : wanted) {
    const int64_t index = find_channel(name, names);
    if (std::ranges::count(indices, index) > 0) {
      throw InputError("has one channel '{}', which is asked for twice; list each once", names[index]);
    }
    indices.push_back(index);
  }
  return indices;
}

Integers choose_channels(const ChannelChoice& choice, int64_t count, const ChannelNames& names) {
  if (!choice.indices.empty() && stand_for_indices(names)) {
    return find_channels(names_for_indices(choice.indices), names);
  }
  if (stand_for_indices(choice.names) && !stand_for_indices(names)) {
    Integers all(count);
    std::iota(all.begin(), all.end(), 0);
    return find_channels(choice.names, names_for_indices(all));
  }
  if (!choice.indices.empty()) {
    if (const int64_t last = std::ranges::max(choice.indices); last >= count) {
      throw InputError("has {} channels, numbered from 0, so it has no channel {}; change `channels`", count,
                       last);
    }
    return choice.indices;
  }
  if (choice.names.empty() || (names.empty() && choice.trusts_order && count == std::ssize(choice.names))) {
    return {};
  }
  if (names.empty()) {
    throw InputError(
        "does not name its {} channels, so {} cannot be found in it; give its set `channel_names`, or "
        "`channels` by index",
        count, join(choice.names));
  }
  return find_channels(choice.names, names);
}

}  // namespace sidelight
