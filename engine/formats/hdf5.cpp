#include <hdf5.h>
#include <lzf.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "formats/block_cache.hpp"
#include "formats/codec_table.hpp"
#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

using Sizes = std::vector<hsize_t>;

/// h5py's own filter, which the library lacks.
constexpr H5Z_filter_t lzf_filter = 32000;

/// The library is not thread-safe, so every call is made under this lock.
std::unique_lock<std::recursive_mutex> lock_library() {
  static std::recursive_mutex lock;
  std::unique_lock held(lock);
  [[maybe_unused]] static const bool is_set_up = [] {
    // Its exit handler complains about files that are still open, and a file must not make it load code.
    H5dont_atexit();
    return H5PLset_loading_state(0) >= 0;
  }();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return held;
}

[[noreturn]] void refuse(const std::string& title, const std::string& reason) {
  throw InputError("{} is a damaged HDF5 file ({}); replace or remove it", title, reason);
}

/// Passes on the result of a call, unless it is the negative one of a failure.
template <typename Result>
Result checked(Result result, const std::string& title) {
  if (result < 0) {
    std::string reason = "it cannot be read";
    const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) {
      if (depth == 0 && error->desc != nullptr) {
        *static_cast<std::string*>(text) = error->desc;
      }
      return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &reason);
    refuse(title, reason);
  }
  return result;
}

/// Owns one of the library's identifiers.
class Handle {
 public:
  Handle(hid_t id, const std::string& title) : id_(checked(id, title)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    const auto held = lock_library();
    H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

NumberType number_type(hid_t stored, const std::string& title) {
  using enum NumberType::Kind;
  const H5T_class_t family = H5Tget_class(stored);
  const auto bytes = static_cast<int64_t>(H5Tget_size(stored));
  // This is how h5py stores booleans.
  if (family == H5T_ENUM && bytes == 1 && H5Tget_nmembers(stored) == 2) {
    return {natural, 1};
  }
  const bool big_endian = H5Tget_order(stored) == H5T_ORDER_BE;
  if (family == H5T_INTEGER && std::has_single_bit<uint64_t>(bytes) && bytes <= 8 &&
      std::cmp_equal(H5Tget_precision(stored), 8 * bytes)) {
    return {H5Tget_sign(stored) == H5T_SGN_NONE ? natural : integer, bytes, big_endian};
  }
  for (const hid_t ieee :
       {H5T_IEEE_F16LE, H5T_IEEE_F16BE, H5T_IEEE_F32LE, H5T_IEEE_F32BE, H5T_IEEE_F64LE, H5T_IEEE_F64BE}) {
    if (H5Tequal(stored, ieee) > 0) {
      return {real, bytes, big_endian};
    }
  }
  throw InputError(
      "{} does not hold plain numbers; only booleans, integers and floats of up to 64 bits can be read",
      title);
}

/// The shuffle filter stores the first byte of every number, then the second, and so on.
std::vector<uint8_t> unshuffled(const std::vector<uint8_t>& bytes, size_t number_bytes) {
  std::vector<uint8_t> numbers(bytes.size());
  const size_t count = bytes.size() / number_bytes;
  for (size_t byte = 0; byte < number_bytes; ++byte) {
    for (size_t i = 0; i < count; ++i) {
      numbers[i * number_bytes + byte] = bytes[byte * count + i];
    }
  }
  return numbers;
}

class Hdf5Array : public Array {
 public:
  /// Under the library's lock.
  Hdf5Array(hid_t file, const fs::path& path, const std::string& name, uint64_t file_bytes)
      : set_(H5Dopen2(file, name.c_str(), H5P_DEFAULT), array_title(path, name)),
        stored_type_(H5Dget_type(set_), array_title(path, name)) {
    title = array_title(path, name);
    const Handle creation(H5Dget_create_plist(set_), title);
    const H5D_layout_t layout = H5Pget_layout(creation);
    if (layout == H5D_VIRTUAL || H5Pget_external_count(creation) != 0) {
      throw InputError("{} keeps its values in other files, which are not followed; copy them into it",
                       title);
    }
    type = number_type(stored_type_, title);
    const Handle space(H5Dget_space(set_), title);
    Sizes lengths(checked(H5Sget_simple_extent_ndims(space), title));
    checked(H5Sget_simple_extent_dims(space, lengths.data(), nullptr), title);
    shape.assign(lengths.begin(), lengths.end());
    const uint64_t bytes = checked_bytes();
    check_expansion(title, file_bytes, bytes);

    if (layout == H5D_CHUNKED) {
      checked(H5Pget_chunk(creation, static_cast<int>(lengths.size()), lengths.data()), title);
      read_chunking(creation, lengths);
    } else if (H5Dget_storage_size(set_) < bytes) {
      refuse(title, "its values were never written");
    }
  }

  void visit(const ArrayBox& box, const Visitor& visitor) const override {
    if (chunk_.empty()) {
      visit_through_library(box, visitor);
      return;
    }
    ArrayBox chunks = box;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      chunks.starts[axis] = box.starts[axis] / chunk_[axis];
      chunks.lengths[axis] =
          (box.starts[axis] + box.lengths[axis] - 1) / chunk_[axis] - chunks.starts[axis] + 1;
    }
    check_blocks(title, static_cast<double>(chunk_bytes_),
                 static_cast<double>(element_count(chunks.lengths)));
    Integers position = chunks.starts;
    do {
      visit_chunk(position, box, visitor);
    } while (step_through(chunks, position));
  }

 private:
  void read_chunking(hid_t creation, const Sizes& lengths) {
    auto bytes = static_cast<double>(type.bytes);
    for (const hsize_t length : lengths) {
      bytes *= static_cast<double>(length);
    }
    if (bytes == 0) {
      refuse(title, "its chunks are empty");
    }
    check_blocks(title, bytes, 1);
    chunk_.assign(lengths.begin(), lengths.end());
    chunk_bytes_ = static_cast<size_t>(bytes);

    for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
      const H5Z_filter_t filter = H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
      if (filter != lzf_filter && H5Zfilter_avail(filter) <= 0) {
        throw InputError("{} is compressed with HDF5 filter {}, which cannot be read; save it with gzip",
                         title, filter);
      }
      filters_.push_back(filter);
    }
    unsigned options = 0;
    checked(H5Pget_chunk_opts(creation, &options), title);
    using Filters = std::vector<H5Z_filter_t>;
    Filters rest = filters_;
    if (!rest.empty() && rest.back() == H5Z_FILTER_FLETCHER32) {
      rest.pop_back();
    }
    if (!rest.empty() && rest.front() == H5Z_FILTER_SHUFFLE) {
      rest.erase(rest.begin());
    }
    decodes_itself_ = options == 0 && (rest == Filters{H5Z_FILTER_DEFLATE} || rest == Filters{lzf_filter});
    if (!decodes_itself_ && std::ranges::count(filters_, lzf_filter) > 0) {
      throw InputError("{} combines LZF with a filter other than shuffle and Fletcher32; save it with gzip",
                       title);
    }
  }

  void visit_chunk(const Integers& position, const ArrayBox& box, const Visitor& visitor) const {
    Integers origin = position;
    ArrayBox part = box;
    bool is_all_used = true;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      origin[axis] *= chunk_[axis];
      const int64_t end = std::min(origin[axis] + chunk_[axis], shape[axis]);
      part.starts[axis] = std::max(box.starts[axis], origin[axis]);
      part.lengths[axis] = std::min(box.starts[axis] + box.lengths[axis], end) - part.starts[axis];
      is_all_used &= part.lengths[axis] == end - origin[axis];
    }
    const Sizes corner(origin.begin(), origin.end());
    if (!decodes_itself_) {
      stored_bytes(corner);
      visit_through_library(part, visitor);
      return;
    }
    const uint64_t key = offset_from(origin, Integers(shape.size()), strides_of(shape));
    const Block block =
        cache_.get(key, chunk_bytes_, !is_all_used, [&](uint8_t* bytes) { inflate_chunk(corner, bytes); });
    const Integers strides = byte_strides(chunk_, type);
    visitor({part, block.get() + offset_from(part.starts, origin, strides), strides});
  }

  /// Refuses a chunk that is not there, which the library would give as zeros.
  size_t stored_bytes(const Sizes& corner) const {
    const auto held = lock_library();
    hsize_t bytes = 0;
    if (H5Dget_chunk_storage_size(set_, corner.data(), &bytes) < 0 || bytes == 0) {
      refuse(title, "some of its values were never written");
    }
    if (bytes > 2 * chunk_bytes_ + 1024) {
      refuse(title, "a chunk is larger than its values");
    }
    return bytes;
  }

  // The library would do this under the lock, one thread at a time, and with no bound on the result.
  void inflate_chunk(const Sizes& corner, uint8_t* values) const {
    size_t count = stored_bytes(corner);
    std::vector<uint8_t> bytes(count);
    uint32_t skipped = 0;
    {
      const auto held = lock_library();
      checked(H5Dread_chunk2(set_, H5P_DEFAULT, corner.data(), &skipped, bytes.data(), &count), title);
    }
    for (size_t step = filters_.size(); step-- > 0;) {
      if ((skipped >> step & 1) != 0) {
        continue;
      }
      if (filters_[step] == H5Z_FILTER_FLETCHER32) {
        take_checksum(bytes);
      } else {
        bytes = filters_[step] == H5Z_FILTER_SHUFFLE ? unshuffled(bytes, type.bytes)
                                                     : inflated(bytes, filters_[step]);
      }
    }
    if (bytes.size() != chunk_bytes_) {
      refuse(title, "a chunk has the wrong size");
    }
    std::memcpy(values, bytes.data(), bytes.size());
  }

  /// Fletcher's two sums, of big-endian pairs of bytes, follow the chunk.
  void take_checksum(std::vector<uint8_t>& bytes) const {
    constexpr uint32_t modulus = 65535;
    const size_t count = bytes.size() - std::min<size_t>(bytes.size(), 4);
    uint32_t first = 0;
    uint32_t second = 0;
    for (size_t at = 0; at < count; at += 2) {
      first = (first + 256U * bytes[at] + (at + 1 < count ? bytes[at + 1] : 0U)) % modulus;
      second = (second + first) % modulus;
    }
    if (count == 0 || load_sample<uint16_t>(&bytes[count], 0) % modulus != first ||
        load_sample<uint16_t>(&bytes[count], 1) % modulus != second) {
      refuse(title, "a chunk has the wrong checksum");
    }
    bytes.resize(count);
  }

  std::vector<uint8_t> inflated(const std::vector<uint8_t>& stored, H5Z_filter_t filter) const {
    std::vector<uint8_t> bytes(chunk_bytes_);
    uLongf count = bytes.size();
    if (filter == lzf_filter) {
      count = lzf_decompress(stored.data(), stored.size(), bytes.data(), bytes.size());
    } else if (uncompress(bytes.data(), &count, stored.data(), stored.size()) != Z_OK) {
      count = 0;
    }
    if (count != bytes.size()) {
      refuse(title, "a chunk does not inflate to its size");
    }
    return bytes;
  }

  void visit_through_library(const ArrayBox& box, const Visitor& visitor) const {
    std::vector<uint8_t> bytes(element_count(box.lengths) * type.bytes);
    {
      const auto held = lock_library();
      const Sizes starts(box.starts.begin(), box.starts.end());
      const Sizes lengths(box.lengths.begin(), box.lengths.end());
      const Handle in_file(H5Dget_space(set_), title);
      const Handle in_memory(H5Screate_simple(static_cast<int>(lengths.size()), lengths.data(), nullptr),
                             title);
      if (!lengths.empty()) {
        checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, starts.data(), nullptr, lengths.data(), nullptr),
                title);
      }
      checked(H5Dread(set_, stored_type_, in_memory, in_file, H5P_DEFAULT, bytes.data()), title);
    }
    visitor({box, bytes.data(), byte_strides(box.lengths, type)});
  }

  Handle set_;
  Handle stored_type_;
  /// Empty unless the array is chunked.
  Shape chunk_;
  size_t chunk_bytes_ = 0;
  std::vector<H5Z_filter_t> filters_;
  bool decodes_itself_ = false;
  BlockCache cache_;
};

hid_t open_file(const fs::path& path) {
  const Handle access(H5Pcreate(H5P_FILE_ACCESS), path.string());
  // Many shared file systems have no locks, and reading needs none.
  H5Pset_file_locking(access, false, true);
  return checked(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access), path.string());
}

class Hdf5File : public ArrayArchive {
 public:
  /// Under the library's lock.
  explicit Hdf5File(const InputFile& file)
      : path_(file.path()), bytes_(file.size()), file_(open_file(path_), path_.string()) {}

  std::vector<std::string> names() const override {
    const auto held = lock_library();
    std::vector<std::string> found;
    const auto add = [](hid_t /*root*/, const char* name, const H5O_info2_t* object, void* list) {
      if (object->type == H5O_TYPE_DATASET) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(name);
      }
      return 0;
    };
    checked(H5Ovisit3(file_, H5_INDEX_NAME, H5_ITER_INC, add, &found, H5O_INFO_BASIC), path_.string());
    std::ranges::sort(found);
    return found;
  }

  std::unique_ptr<Array> open(const std::string& name) const override {
    const auto held = lock_library();
    return std::make_unique<Hdf5Array>(file_, path_, name, bytes_);
  }

 private:
  fs::path path_;
  uint64_t bytes_;
  Handle file_;
};

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the table of codecs fixes the signature.
std::unique_ptr<ArrayArchive> open_hdf5(InputFile file) {
  const auto held = lock_library();
  return std::make_unique<Hdf5File>(file);
}

}  // namespace sidelight
