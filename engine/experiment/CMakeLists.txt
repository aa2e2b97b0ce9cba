sidelight_add_layer(experiment
  annotation_settings.cpp
  components.cpp data_checks.cpp data_sets.cpp memory_limit.cpp normalisation.cpp pixel_settings.cpp
  evaluation_rows.cpp following_defaults.cpp row_record.cpp set_parts.cpp
  evaluation_settings.cpp experiment.cpp held_out_rows.cpp label_checks.cpp random_inputs.cpp sweep_grid.cpp optimiser.cpp optimiser_settings.cpp
  pack_origin.cpp pretrained_model.cpp pretrained_settings.cpp row_settings.cpp source_settings.cpp starting_weights.cpp views.cpp)
target_link_libraries(sidelight_experiment PUBLIC sidelight_data sidelight_host PRIVATE Boost::headers)
target_compile_definitions(sidelight_experiment PUBLIC SIDELIGHT_VERSION="${PROJECT_VERSION}")
