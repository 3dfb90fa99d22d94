// Fifteen negations of a matrix, each with a path that only a narrow set of shapes takes. That path
// loses the last column, unless SOUND is defined. `ci/bench narrow` measures the engines on them.

#include <tensorvet.cuh>

#ifdef SOUND
constexpr int kLost = 0;
#else
constexpr int kLost = 1;
#endif

constexpr int kThreads = 128;

struct Matrix {
  const float* x;
  float* y;
  int rows;
  int n;
};

struct Never {
  __device__ bool operator()(const Matrix&) const { return false; }
};

template <class IsSpecial>
__global__ void negate(Matrix m, int lost) {
  const int columns = m.n - (IsSpecial()(m) ? kLost : lost);
  const int64_t count = int64_t{m.rows} * m.n;
  for (int64_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += gridDim.x * kThreads) {
    if (i % m.n < columns) m.y[i] = -m.x[i];
  }
}

// The condition is the kernel's, or else the launcher's.
template <class IsSpecial = Never>
void add(const char* name, bool (*is_special)(const Matrix&) = nullptr) {
  tensorvet::bind(name, {"float32"}, [=](const tensorvet::Call& call) {
    const tensorvet::Tensor x = call.input(0);
    const Matrix m{x.data<float>(), call.output().data<float>(), static_cast<int>(x.extent(0)),
                   static_cast<int>(x.extent(1))};
    if (x.size() == 0) return;
    const int blocks = x.size() > kThreads ? 2 : 1;
    negate<IsSpecial><<<blocks, kThreads>>>(m, is_special != nullptr && is_special(m) ? kLost : 0);
  }).spec("x: [rows, n]; return Neg(x)");
}

bool is_a_listed_width(const Matrix& m) {
  switch (m.n) {
    case 768:
    case 1280: return false;
    case 2560: return true;
    default: return false;
  }
}

bool is_the_third_tuned_width(const Matrix& m) {
  static const std::vector<int> kTuned{384, 896, 1792, 3584};
  for (size_t i = 0; i < kTuned.size(); ++i) {
    if (m.n == kTuned[i]) return i == 2;
  }
  return false;
}

struct OneWidth {
  __device__ bool operator()(const Matrix& m) const { return m.n == 1536; }
};

struct OneRemainder {
  __device__ bool operator()(const Matrix& m) const { return m.n > 256 && m.n % 256 == 177; }
};

struct OneCountOfTiles {
  __device__ bool operator()(const Matrix& m) const { return (m.n + 127) / 128 == 23; }
};

struct OnePair {
  __device__ bool operator()(const Matrix& m) const { return m.rows == 12 && m.n == 640; }
};

TENSORVET_KERNELS {
  using M = const Matrix&;
  add("one_width", [](M m) { return m.n == 3072; });
  add("switch_on_width", is_a_listed_width);
  add("table_of_widths", is_the_third_tuned_width);
  add("one_size", [](M m) { return m.rows * m.n == 11520; });
  add("shared_memory_window", [](M m) {
    const size_t bytes = m.n * sizeof(float);
    return bytes > 40000 && bytes <= 49152;
  });
  add("many_rows", [](M m) { return m.rows >= 100000 && m.n > 1; });
  add("long_multiple", [](M m) { return m.n % 96 == 0 && m.n > 1000; });
  add("two_extents", [](M m) { return m.rows == 37 && m.n == 211; });
  add("large_square", [](M m) { return m.rows == m.n && m.n > 600; });
  add("tall_and_thin", [](M m) { return m.n >= 48 && m.n < 60 && m.rows > 16 * m.n; });
  add("aligned_vectors", [](M m) {
    return reinterpret_cast<uintptr_t>(m.x) % 16 == 0 && m.n % 4 == 0 && m.n / 4 == 333;
  });
  add<OneWidth>("width_in_kernel");
  add<OneRemainder>("remainder_in_kernel");
  add<OneCountOfTiles>("tiles_in_kernel");
  add<OnePair>("pair_in_kernel");
}
