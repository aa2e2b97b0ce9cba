#include <algorithm>
#include <mutex>

#include "api/data.hpp"
#include "api/detail/manifests.hpp"
#include "base/context.hpp"
#include "base/text.hpp"
#include "data/rows/row_files.hpp"
#include "experiment/pixel_settings.hpp"
#include "experiment/source_settings.hpp"

namespace sidelight {
namespace {

void add_shape(SetInspection& findings, ImageShape shape) {
  ++findings.sizes[fmt::format("{}x{}", shape.height, shape.width)];
  ++findings.depths[fmt::format("{} x {}", shape.channels, name_of(shape.samples))];
}

SetInspection inspect_rows(const RowFiles& files, int64_t count, int threads) {
  SetInspection findings;
  std::mutex lock;
  for_each_index("Reading images", count, threads, [&](int64_t row) {
    try {
      const std::shared_ptr<const ImageFile> file = files.open(row);
      const ImageShape shape = file->read(files.query(row)).shape;
      const std::string names = join(files.channel_names(*file, row), " | ");
      const std::scoped_lock held(lock);
      add_shape(findings, shape);
      ++findings.channel_names[names];
    } catch (const InputError& error) {
      const std::scoped_lock held(lock);
      findings.unreadable[row] = error.what();
    }
  });
  for (int64_t row = 0; row < count; ++row) {
    if (files.rows().table.find(column::labels) == nullptr) {
      ++findings.classes[std::string(files.cell(column::label, row))];
    }
    for (const std::string& label : split(files.cell(column::labels, row), label_separator)) {
      ++findings.classes[label];
    }
    ++findings.groups[std::string(files.cell(column::group, row))];
    ++findings.splits[std::string(files.cell(column::split, row))];
  }
  return findings;
}

SetInspection inspect_named_set(const ImageSet& set) {
  SetInspection findings;
  for (int64_t index = 0; index < set.size(); ++index) {
    add_shape(findings, set.shape());
    ++findings.classes[set.classes().empty() ? "" : set.classes()[set.label(index)]];
  }
  return findings;
}

SetInspection inspect(const std::string& title, const DataSource& source, int threads) {
  int64_t count = 0;
  SetInspection findings;
  if (source.dataset.empty()) {
    const RowFiles files(source.rows(), source.samples);
    for (const std::string& note : files.rows().notes) {
      remark("{}: {}", title, note);
    }
    warn_of_each(files.rows().warnings);
    count = files.size();
    findings = inspect_rows(files, count, threads);
  } else {
    const auto set = open_image_set(source, std::nullopt);
    count = set->size();
    findings = inspect_named_set(*set);
  }

  findings.title = title;
  findings.images = count;
  return findings;
}

}  // namespace

void inspect_data(const Context& context, const ManifestSource& given,
                  const std::function<void(const SetInspection&)>& use) {
  const ContextScope scope(context);
  // The sets are not opened in a run's format, which would refuse the very sets that need a look.
  Settings settings(manifest_at(given.file, given.overrides));
  const bool is_manifest = is_manifest_file(given.file);
  std::map<std::string, DataSource> sources;
  for (const std::string& name : settings.tables_in("data")) {
    const std::string table = key_in("data", name);
    DataSource& source = sources[is_manifest ? table : given.file.string()] = read_source(settings, table);
    read_channel_names(settings, table, source);
  }
  if (!is_manifest) {
    settings.refuse_unknown_keys();
  }
  if (sources.empty()) {
    settings.refuse("data", "has no set to inspect; add a [data.main] table");
  }
  for (const auto& [title, source] : sources) {
    use(inspect(title, source, context.threads));
  }
}

}  // namespace sidelight
