#include "eval/lens/whitening.hpp"

#include <Eigen/Eigenvalues>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/work_progress.hpp"

namespace sidelight {
namespace {

// In units of the mean eigenvalue. An image gives one row of features but many patches, so the features'
// covariance is the less certain.
constexpr double features_ridge = 1;
constexpr double patches_ridge = 0.1;

/// Of the rows of one part.
struct Moments {
  double count = 0;
  Eigen::VectorXd mean;
  /// The sum of each centred row's product with itself.
  Eigen::MatrixXd scatter;

  void merge(const Moments& more) {
    if (count == 0) {
      *this = more;
      return;
    }
    const double total = count + more.count;
    const Eigen::VectorXd gap = more.mean - mean;
    scatter += more.scatter + gap * gap.transpose() * (count * more.count / total);
    mean += gap * (more.count / total);
    count = total;
  }
};

/// Measures one batch on the backend. Each is centred on its own mean, so float32 loses nothing to a large
/// one.
class BatchMoments {
 public:
  BatchMoments(const PatchEncoder& encoder, const Compute& compute)
      : real_(compute.real),
        rows_(encoder.batch_rows()),
        no_states_(compute.backend),
        executor_({trace(encoder), compute.backend}, no_states_) {}

  /// Empties the batch.
  void add_to(std::vector<Moments>& parts, PatchBatch& batch) {
    if (batch.empty()) {
      return;
    }
    const auto images = static_cast<double>(batch.size());
    Numbers is_used(batch.size(), 1);
    is_used.resize(rows_);
    feed_patches(executor_, std::exchange(batch, {}));
    executor_.set_input("is_used", {{real_, {rows_, 1, 1}}, is_used});
    executor_.run();
    parts.resize(rows_per_image_.size());
    for (size_t part = 0; part < parts.size(); ++part) {
      const Numbers mean = executor_.output("mean." + std::to_string(part)).numbers();
      const Numbers scatter = executor_.output("scatter." + std::to_string(part)).numbers();
      const int64_t width = std::ssize(mean);
      parts[part].merge({images * rows_per_image_[part], Eigen::VectorXd::Map(mean.data(), width),
                         Eigen::MatrixXd::Map(scatter.data(), width, width)});
    }
  }

 private:
  Graph trace(const PatchEncoder& encoder) {
    Tracer tracer(real_);
    const Levels levels = encoder.trace_inputs(tracer, rows_);
    const Tensor is_used = tracer.input("is_used", Shape{rows_, 1, 1});
    Tensors parts = split_columns(levels.patches, levels.widths);
    parts.insert(parts.begin(), reshape(levels.features, {rows_, 1, -1}));
    for (const Tensor& part : parts) {
      const std::string number = std::to_string(rows_per_image_.size());
      rows_per_image_.push_back(static_cast<double>(part.size(1)));
      const Tensor centre = sum(mean(part, 1, true) * is_used, 0) / sum(is_used);
      const Tensor centred = reshape((part - centre) * is_used, {-1, part.size(2)});
      tracer.output("mean." + number, centre);
      tracer.output("scatter." + number, matmul(transpose(centred), centred));
    }
    return tracer.graph();
  }

  DType real_;
  int64_t rows_;
  Numbers rows_per_image_;
  StateStore no_states_;
  Executor executor_;
};

/// The inverse root of the covariance, with the ridge added to it.
HostTensor whitening_matrix(const Moments& moments, double ridge) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(moments.scatter / (moments.count - 1));
  const Eigen::ArrayXd values = solver.eigenvalues().array().max(0);
  // Less than this is float32's rounding.
  if (!(values.sum() > 1e-12 * moments.mean.squaredNorm())) {
    throw InputError(
        "the encoder gives the same features for every image that the lens is fitted on, so it has nothing "
        "to go by; "
        "give it side images that differ, or an encoder that has not collapsed");
  }
  const Eigen::VectorXd factors = (values + ridge * values.mean()).rsqrt();
  const Eigen::MatrixXd matrix =
      solver.eigenvectors() * factors.asDiagonal() * solver.eigenvectors().transpose();
  return {{DType::f32, {matrix.rows(), matrix.cols()}},
          Numbers(matrix.data(), matrix.data() + matrix.size())};
}

Lens solve_whitening(const std::vector<Moments>& parts, int threads) {
  std::vector<HostTensor> matrices(parts.size());
  for_each_index(std::ssize(parts), threads, [&](int64_t part) {
    matrices[part] = whitening_matrix(parts[part], part == 0 ? features_ridge : patches_ridge);
  });
  Lens lens;
  for (size_t part = 0; part < parts.size(); ++part) {
    const Eigen::VectorXd& centre = parts[part].mean;
    lens[whitening_mean_state(part)] = {{DType::f32, {centre.size()}}, Numbers(centre.begin(), centre.end())};
    lens[whitening_matrix_state(part)] = std::move(matrices[part]);
  }
  return lens;
}

}  // namespace

std::vector<Lens> fit_whitenings(PatchEncoder& encoder, const std::string& set, const Integers& order,
                                 const std::vector<Integers>& side_rows, const Compute& compute) {
  // Folds often leave out no side image, and then share one whitening.
  std::map<std::set<int64_t>, std::vector<Moments>> moments;
  std::set<int64_t> all_rows;
  for (const Integers& rows : side_rows) {
    moments.try_emplace({rows.begin(), rows.end()});
    all_rows.insert(rows.begin(), rows.end());
  }
  BatchMoments of_batch(encoder, compute);
  Integers used = order;
  std::erase_if(used, [&](int64_t row) { return !all_rows.contains(row); });
  // Each whitening has batches of its own, so that not even its rounding depends on an image that it leaves
  // out.
  std::map<std::set<int64_t>, PatchBatch> waiting;
  encoder.visit(set, used, [&](const PatchBatch& batch) {
    for (auto& [rows, parts] : moments) {
      PatchBatch& own = waiting[rows];
      for (const auto& image : batch) {
        if (rows.contains(image->row)) {
          own.push_back(image);
        }
        if (std::ssize(own) == encoder.batch_rows()) {
          of_batch.add_to(parts, own);
        }
      }
    }
  });
  for (auto& [rows, parts] : moments) {
    of_batch.add_to(parts, waiting[rows]);
  }

  std::map<std::set<int64_t>, Lens> solved;
  WorkProgress progress("Whitening", std::ssize(moments));
  for (const auto& [rows, parts] : moments) {
    solved[rows] = solve_whitening(parts, compute.threads);
    progress.advance();
  }
  std::vector<Lens> lenses;
  lenses.reserve(side_rows.size());
  for (const Integers& rows : side_rows) {
    lenses.push_back(solved.at({rows.begin(), rows.end()}));
  }
  return lenses;
}

}  // namespace sidelight
