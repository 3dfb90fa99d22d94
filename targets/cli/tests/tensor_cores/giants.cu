// Kernels whose bounds pass 2^32 elements. Each is bound with an index of 64 bits, and of 32.

#include <tensorvet.cuh>

template <class Index>
__global__ void by_rows(const float* x, float* y, int n) {
  const Index start = Index(blockIdx.x) * Index(n);
  for (int i = threadIdx.x; i < n; i += blockDim.x) y[start + i] = -x[start + i];
}

template <class Index>
__global__ void flat(const float* x, float* y, int64_t count) {
  const Index i = Index(blockIdx.x) * Index(blockDim.x) + Index(threadIdx.x);
  if (i < count) y[i] = -x[i];
}

// Only the reads are far apart.
template <class Index>
__global__ void sum_lines(const float* x, float* y, int lines, int n) {
  const Index start = Index(blockIdx.y) * (Index(lines) * Index(n)) + Index(blockIdx.x) * Index(n);
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += 32) sum += x[start + i];
  for (int bit = 1; bit < 32; bit *= 2) sum += __shfl_xor_sync(~0U, sum, bit);
  if (threadIdx.x == 0) y[blockIdx.y * lines + blockIdx.x] = sum;
}

template <class Index>
__global__ void look_up(const float* table, const int* ids, float* y, int n) {
  const Index start = Index(ids[blockIdx.x]) * Index(n);
  for (int i = threadIdx.x; i < n; i += blockDim.x) y[blockIdx.x * n + i] = table[start + i];
}

// The second kernel and the host read what the first has written.
__global__ void add_up(const float* x, float* total, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count && i % 1024 == 0) atomicMax(reinterpret_cast<int*>(total), __float_as_int(1));
}

__global__ void divide(const float* x, const float* total, float* y, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x[i] / *total;
}

constexpr const char* kNegation = "x: [rows, n]; rows: 1..100000; n: 1..90000; return Neg(x)";

unsigned blocks_for(int64_t count) { return (count + 255) / 256; }

template <class Index>
void bind_all(const std::string& suffix) {
  tensorvet::bind(("rows" + suffix).c_str(), {"float32"}, [](const tensorvet::Call& call) {
    const tensorvet::Tensor x = call.input(0);
    by_rows<Index><<<x.extent(0), 256>>>(x.data<float>(), call.output().data<float>(), x.extent(1));
  }).spec(kNegation);
  tensorvet::bind(("flat" + suffix).c_str(), {"float32"}, [](const tensorvet::Call& call) {
    const tensorvet::Tensor x = call.input(0);
    flat<Index>
        <<<blocks_for(x.size()), 256>>>(x.data<float>(), call.output().data<float>(), x.size());
  }).spec(kNegation);
  tensorvet::bind(("strides" + suffix).c_str(), {"float32"},
                  [](const tensorvet::Call& call) {
                    const tensorvet::Tensor x = call.input(0);
                    sum_lines<Index><<<dim3(x.extent(1), x.extent(0)), 32>>>(
                        x.data<float>(), call.output().data<float>(), x.extent(1), x.extent(2));
                  })
      .spec(
          "x: [b, lines, n]; b: 1..512; lines: 1..4096; n: 1..4096; return ReduceSum(x, axes=[2], "
          "keepdims=0)");
  tensorvet::bind(("table" + suffix).c_str(), {"float32"},
                  [](const tensorvet::Call& call) {
                    const tensorvet::Tensor table = call.input(0);
                    look_up<Index><<<call.input(1).size(), 256>>>(
                        table.data<float>(), call.input(1).data<int>(), call.output().data<float>(),
                        table.extent(1));
                  })
      .spec(
          "table: [words, n]; ids: int32[8] below words; words: 1..1000000; n: 1..8192; return "
          "Gather(table, ids)");
}

template <class Launch>
void bind_with_scratch(const char* name, Launch launch) {
  tensorvet::bind(name, {"float32"}, [=](const tensorvet::Call& call) {
    const tensorvet::Tensor x = call.input(0);
    float* scratch = nullptr;
    if (cudaMalloc(&scratch, x.size() * sizeof(float)) != cudaSuccess) throw std::bad_alloc();
    launch(x.data<float>(), scratch, call.output().data<float>(), x.size());
    cudaFree(scratch);
  }).spec("x: [rows, n]; rows: 1..100000; n: 1..90000; return Neg(Neg(x))");
}

TENSORVET_KERNELS {
  bind_all<int64_t>("");
  bind_all<int>("_signed");
  bind_all<unsigned>("_unsigned");
  tensorvet::bind("open", {"float32"}, [](const tensorvet::Call& call) {
    const tensorvet::Tensor x = call.input(0);
    by_rows<int><<<x.extent(0), 256>>>(x.data<float>(), call.output().data<float>(), x.extent(1));
  }).spec("x: [rows, n]; rows: 1..; n: 1..90000; return Neg(x)");
  bind_with_scratch("twice", [](const float* x, float* scratch, float* y, int64_t count) {
    flat<int64_t><<<blocks_for(count), 256>>>(x, scratch, count);
    flat<int64_t><<<(count + 95) / 96, 96>>>(scratch, y, count);
  });
  bind_with_scratch("gathered", [](const float* x, float* scratch, float* y, int64_t count) {
    cudaMemset(scratch, 0, sizeof(float));
    add_up<<<blocks_for(count), 256>>>(x, scratch, count);
    divide<<<blocks_for(count), 256>>>(x, scratch, y, count);
  });
  bind_with_scratch("read_back", [](const float* x, float* scratch, float* y, int64_t count) {
    flat<int64_t><<<blocks_for(count), 256>>>(x, scratch, count);
    float middle[2];
    cudaMemcpy(&middle[0], x + count / 3, sizeof(float), cudaMemcpyDeviceToHost);
    cudaMemcpy(&middle[1], scratch + count / 3, sizeof(float), cudaMemcpyDeviceToHost);
    if (middle[0] == middle[0] && middle[0] != -middle[1])
      throw std::runtime_error("it is not negated");
    flat<int64_t><<<blocks_for(count), 256>>>(scratch, y, count);
  });
}
