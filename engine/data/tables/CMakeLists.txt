target_sources(sidelight_data PRIVATE
  conditions.cpp csv.cpp csv_records.cpp folder_levels.cpp groups.cpp join.cpp layouts.cpp masks.cpp numbers.cpp
  path_rows.cpp recipe.cpp regions.cpp several_labels.cpp sheet.cpp splits.cpp tidy_cells.cpp)
