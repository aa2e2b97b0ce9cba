#include "eval/spectrum.hpp"

#include <Eigen/Eigenvalues>

#include <cmath>

namespace sidelight {
namespace {

/// A column an image.
Eigen::MatrixXd transposed(const Matrix& features) {
  return Eigen::Map<const Eigen::MatrixXf>(features.values.data(), features.columns, features.rows)
      .cast<double>();
}

}  // namespace

double rankme(const Matrix& features) {
  Eigen::MatrixXd wide = transposed(features);
  if (wide.rows() > wide.cols()) {
    wide.transposeInPlace();
  }
  const Eigen::MatrixXd gram = wide * wide.transpose();
  const Eigen::ArrayXd singular = Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>(gram, Eigen::EigenvaluesOnly)
                                      .eigenvalues()
                                      .array()
                                      .max(0)
                                      .sqrt();
  if (singular.sum() == 0) {
    return 1;
  }
  const Eigen::ArrayXd shares = singular / singular.sum() + 1e-7;
  return std::exp(-(shares * shares.log()).sum());
}

double spread(const Matrix& features) {
  const Eigen::MatrixXd directions = transposed(unit_rows(features));
  const Eigen::VectorXd mean = directions.rowwise().mean();
  return std::sqrt((directions.colwise() - mean).squaredNorm() / static_cast<double>(features.rows));
}

}  // namespace sidelight
