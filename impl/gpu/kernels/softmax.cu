#include "gpu/kernels/team.cuh"

namespace tensorvet::cuda {
namespace {

template <class T>
__global__ void softmax(Teams teams, SoftmaxOutput output, TENSORVET_ARGUMENT View x,
                        TENSORVET_ARGUMENT View out) {
  for_each_row(teams, [&](int64_t row) {
    const int64_t begin = row * teams.rows.length;
    const int64_t end = begin + teams.rows.length;
    const T highest =
        team_fold<T>(teams, x, begin, end, Fold::max, -INFINITY, [](T value) { return value; });
    const T sum = team_fold<T>(teams, x, begin, end, Fold::sum, 0,
                               [=](T value) { return exp(value - highest); });
    const T log_sum = log(sum);
    if (output == SoftmaxOutput::log_sum_exp) {
      if (member_of(teams) == 0) store(out, row, isinf(highest) ? highest : highest + log_sum);
      return;
    }
    for_each_span(teams, begin, end, [&](Span span) {
      const Pack<T> pack = load<T>(x, span);
      store(out, span, pack_of<T>([&](int k) {
              const T shifted = pack.at[k] - highest;
              return output == SoftmaxOutput::softmax ? exp(shifted) / sum : shifted - log_sum;
            }));
    });
  });
}

}  // namespace

cudaError_t launch_softmax(Launch launch, SoftmaxOutput output, const View& x, const View& out,
                           Rows rows) {
  return with_real(launch, [&](auto zero) {
    return launch_teams(launch, softmax<decltype(zero)>, teams_for(launch, rows, x), output, x,
                        out);
  });
}

}  // namespace tensorvet::cuda
