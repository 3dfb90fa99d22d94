#include "gpu/kernels/team.cuh"

namespace tensorvet::cuda {
namespace {

// In two passes. One pass loses the variance of a row with a large mean.
template <class T>
__global__ void moments(Teams teams, TENSORVET_ARGUMENT View x, TENSORVET_ARGUMENT View mean,
                        TENSORVET_ARGUMENT View variance) {
  const int64_t length = teams.rows.length;
  for_each_row(teams, [&](int64_t row) {
    const auto mean_of = [&](auto term) {
      return team_fold<T>(teams, x, row * length, (row + 1) * length, Fold::sum, 0, term) /
             static_cast<T>(length);
    };
    const T centre = mean.base == nullptr ? 0 : mean_of([](T value) { return value; });
    const T spread = mean_of([=](T value) { return (value - centre) * (value - centre); });
    if (member_of(teams) != 0) return;
    if (mean.base != nullptr) store(mean, row, centre);
    store(variance, row, spread);
  });
}

template <class T>
__global__ void normalize(TENSORVET_ARGUMENT Normalization of) {
  for_each_span(of.out.count, [&](Span span) {
    const Pack<T> x = load<T>(of.x, span);
    const Pack<T> mean = of.mean.base == nullptr ? Pack<T>{} : load<T>(of.mean, span);
    const Pack<T> variance = load<T>(of.variance, span);
    const Pack<T> scale = load<T>(of.scale, span);
    const Pack<T> bias = of.bias.base == nullptr ? Pack<T>{} : load<T>(of.bias, span);
    store(of.out, span, pack_of<T>([&](int k) {
            return (x.at[k] - mean.at[k]) / sqrt(variance.at[k] + static_cast<T>(of.epsilon)) *
                       scale.at[k] +
                   bias.at[k];
          }));
  });
}

}  // namespace

cudaError_t launch_moments(Launch launch, const View& x, const View& mean, const View& variance,
                           Rows rows) {
  return with_real(launch, [&](auto zero) {
    return launch_teams(launch, moments<decltype(zero)>, teams_for(launch, rows, x), x, mean,
                        variance);
  });
}

cudaError_t launch_normalize(Launch launch, const Normalization& operands) {
  return with_real(launch, [&](auto zero) {
    return launch_spans(launch, normalize<decltype(zero)>, operands.out.count, operands);
  });
}

}  // namespace tensorvet::cuda
