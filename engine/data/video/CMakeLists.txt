target_sources(sidelight_data PRIVATE ffmpeg.cpp frame_cache.cpp time_ranges.cpp video_files.cpp video_rows.cpp)
