#include "attention.hpp"

#include <algorithm>
#include <cmath>

namespace sidelight::emulator {

void Attention::forward() const {
  const auto [batch, heads, queries, size] = q.sizes;
  const int64_t keys = k.sizes[2];
  const std::vector<float> qs = q.read();
  const std::vector<float> ks = k.read();
  const std::vector<float> vs = v.read();
  std::vector<float> os(o.count());
  std::vector<float> log_sums(batch * heads * queries);
  std::vector<float> scores(keys);
  for (int64_t query = 0; query < batch * heads * queries; ++query) {
    const int64_t first_key = query / queries * keys;
    for (int64_t key = 0; key < keys; ++key) {
      scores[key] = scale * dot(&qs[query * size], &ks[(first_key + key) * size], size);
    }
    const float largest = std::ranges::max(scores);
    float sum = 0;
    for (float& score : scores) {
      score = std::exp(score - largest);
      sum += score;
    }
    for (int64_t key = 0; key < keys; ++key) {
      add_scaled(&os[query * size], rounded_to_bf16(scores[key]) / sum, &vs[(first_key + key) * size], size);
    }
    log_sums[query] = largest + std::log(sum);
  }
  o.write(os);
  stats.write(log_sums);
}

void Attention::backward() const {
  const auto [batch, heads, queries, size] = q.sizes;
  const int64_t keys = k.sizes[2];
  const std::vector<float> qs = q.read();
  const std::vector<float> ks = k.read();
  const std::vector<float> vs = v.read();
  const std::vector<float> os = o.read();
  const std::vector<float> d_os = d_o.read();
  const std::vector<float> log_sums = stats.read();
  std::vector<float> d_qs(q.count());
  std::vector<float> d_ks(k.count());
  std::vector<float> d_vs(v.count());
  for (int64_t query = 0; query < batch * heads * queries; ++query) {
    const int64_t at_query = query * size;
    const float along_output = dot(&d_os[at_query], &os[at_query], size);
    for (int64_t key = 0; key < keys; ++key) {
      const int64_t at_key = (query / queries * keys + key) * size;
      const float probability = std::exp(scale * dot(&qs[at_query], &ks[at_key], size) - log_sums[query]);
      const float d_score =
          rounded_to_bf16(scale * probability * (dot(&d_os[at_query], &vs[at_key], size) - along_output));
      add_scaled(&d_vs[at_key], rounded_to_bf16(probability), &d_os[at_query], size);
      add_scaled(&d_qs[at_query], d_score, &ks[at_key], size);
      add_scaled(&d_ks[at_key], d_score, &qs[at_query], size);
    }
  }
  d_q.write(d_qs);
  d_k.write(d_ks);
  d_v.write(d_vs);
}

}  // namespace sidelight::emulator
