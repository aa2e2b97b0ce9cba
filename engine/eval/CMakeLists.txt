find_package(Eigen3 REQUIRED)

sidelight_add_layer(eval
  audit.cpp bootstrap.cpp classifier_file.cpp evaluate.cpp features.cpp finetune.cpp folds.cpp knn.cpp
  labels.cpp lbfgs.cpp linear_head.cpp linear_probe.cpp metrics.cpp monitor.cpp occlusion.cpp regression.cpp
  spectrum.cpp targets.cpp tsne.cpp
  lens/finder.cpp lens/fitted_lenses.cpp lens/lens.cpp lens/lens_file.cpp lens/lens_rows.cpp lens/levels.cpp
  lens/patch_encoder.cpp lens/whitening.cpp)
target_link_libraries(sidelight_eval PUBLIC sidelight_experiment PRIVATE Boost::headers Eigen3::Eigen nlohmann_json::nlohmann_json)
