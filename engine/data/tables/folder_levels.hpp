// What the levels of a folder of images stand for.
#pragma once

#include "data/tables/sheet.hpp"

namespace sidelight {

/// Such as "images" and "masks", which say what kind of file is below them.
bool is_images_folder(std::string_view name);
bool is_masks_folder(std::string_view name);

/// Each path's folder at that level, from 1.
Table::Column folders_at(const Table::Column& paths, int level);

/// Whether the folders of one level are such as "train" and "test".
bool are_splits(const std::set<std::string_view>& folders);

/// Takes the split from a level of splits, and the label from the first level that is neither that nor one of
/// `images` and `masks`.
void read_folder_levels(Rows& rows);

}  // namespace sidelight
