#pragma once

#include "eval/logistic.hpp"

namespace sidelight {

/// The features of the fit set's images under those augmentations.
using AugmentedFeatures = std::function<Matrix(const DrawFor& draw)>;

/// The probe that does best on the validation set, if there is one, and then its repeats in other orders of
/// the images. `view` and `augmented` matter only if the settings ask for augmentation.
std::vector<FittedProbe> fit_probe(const FitTask& task, const Compute& compute, const View& view = {},
                                   const AugmentedFeatures& augmented = {});

}  // namespace sidelight
