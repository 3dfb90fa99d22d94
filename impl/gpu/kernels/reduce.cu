#include "gpu/kernels/team.cuh"

namespace tensorvet::cuda {
namespace {

template <class T>
__device__ T start_of(const Folding& folding) {
  if constexpr (std::is_floating_point_v<T>) {
    if (folding.fold == Fold::max) return -INFINITY;
    if (folding.fold == Fold::min) return INFINITY;
  }
  return static_cast<T>(folding.integer_start);
}

template <class T>
__device__ T finished(const Folding& folding, const View& out, T total) {
  if (folding.finish == Folding::Finish::none) return total;
  if constexpr (std::is_integral_v<T>) {
    total = decode<T>(out, total);  // The sum wraps in its own width.
    return to_integer(sqrt(static_cast<double>(total)));
  } else {
    return folding.finish == Folding::Finish::root ? sqrt(total)
                                                   : total / static_cast<T>(folding.terms);
  }
}

// The sum may not fit though the mean does, so each term's quotient and remainder are summed apart.
__device__ int64_t whole_mean(const Teams& teams, const View& x, int64_t begin, int64_t end) {
  const int64_t terms = max(end - begin, int64_t{1});
  const auto sum_of = [&](auto part) {
    return team_fold(teams, x, begin, end, Fold::sum, int64_t{0}, part);
  };
  const int64_t quotients = sum_of([terms](int64_t value) { return value / terms; });
  const int64_t remainders = sum_of([terms](int64_t value) { return value % terms; });
  const int64_t mean = quotients + remainders / terms;
  const int64_t rest = remainders % terms;
  return mean > 0 && rest < 0 ? mean - 1 : mean < 0 && rest > 0 ? mean + 1 : mean;
}

// The teams' rows are the parts of x's.
template <class T>
__global__ void reduce(Teams teams, Folding folding, TENSORVET_ARGUMENT View x,
                       TENSORVET_ARGUMENT View out, int64_t parts, int64_t length) {
  for_each_row(teams, [&](int64_t part) {
    const int64_t row = part / parts;
    const int64_t begin = row * length + (part - row * parts) * teams.rows.length;
    const int64_t end = min(begin + teams.rows.length, (row + 1) * length);
    if (std::is_integral_v<T> && folding.finish == Folding::Finish::mean) {
      const int64_t mean = whole_mean(teams, x, begin, end);
      if (member_of(teams) == 0) store(out, part, mean);
      return;
    }
    const T total =
        team_fold(teams, x, begin, end, folding.fold, start_of<T>(folding), [&](T value) {
          if (folding.term == Folding::Term::square) return times(value, value);
          return folding.term == Folding::Term::magnitude ? magnitude(value) : value;
        });
    if (member_of(teams) == 0) store(out, part, finished(folding, out, total));
  });
}

}  // namespace

cudaError_t launch_reduce(Launch launch, const Folding& folding, const View& x, const View& out,
                          Rows rows) {
  const int64_t parts = rows.count == 0 ? 1 : out.count / rows.count;
  // Whole packs, so that a part is as well aligned as its row.
  const int64_t part_length = divided_up(rows.length, parts * kPackSize) * kPackSize;
  const Teams teams = teams_for(launch, {out.count, part_length}, x);
  return with_number(launch, [&](auto zero) {
    return launch_teams(launch, reduce<decltype(zero)>, teams, folding, x, out, parts, rows.length);
  });
}

}  // namespace tensorvet::cuda
