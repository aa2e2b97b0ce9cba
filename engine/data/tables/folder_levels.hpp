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

/// Whether a folder's name is such as "patient_07" or "p7".
bool names_a_patient(std::string_view folder);
/// Such as "patient07" in "Patient_07_frame3". Empty if there is none.
std::string numbered_person_in(std::string_view name);

/// What becomes of a level that has one name for all images, above one that varies.
enum class CommonLevel { passed_over, taken_as_class };

/// Takes the split from a level of splits, and the label from the first level that is neither that nor one of
/// `images` and `masks`.
void read_folder_levels(Rows& rows, CommonLevel common);

/// Where the folders of a list share subfolders, as two clinics share their diagnoses, those are the classes.
void read_levels_below_entries(Rows& rows, const std::vector<fs::path>& entries);

}  // namespace sidelight
