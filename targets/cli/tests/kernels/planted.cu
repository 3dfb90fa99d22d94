// Sound kernels, in which -DFAULT=name plants one fault. faults.txt says what must come of each.

#include <tensorvet.cuh>

#ifndef FAULT
#define FAULT none
#endif

enum class Fault {
  none,
  lost_tail,
  misaligned_vector,
  empty_grid,
  read_past_the_end,
  write_to_input,
  host_reads_device,
  missing_barrier,
  divergent_barrier,
  unwritten_shared,
  small_dynamic_shared,
  lockstep_warp,
  mask_without_caller,
  mask_with_absent_lanes,
  shuffle_from_absent_lane,
  tall_grid,
  index_past_tile,
  plain_scatter,
  trap,
};

__host__ __device__ constexpr bool has(Fault fault) { return fault == Fault::FAULT; }

constexpr unsigned kAllLanes = 0xffffffff;
constexpr int kThreads = 64;

int64_t blocks_for(int64_t items, int64_t each = kThreads) { return (items + each - 1) / each; }

__global__ void negate(float* x, float* y, int64_t count, int64_t vectors) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < vectors) {
    const float4 four = reinterpret_cast<const float4*>(x)[i];
    reinterpret_cast<float4*>(y)[i] = make_float4(-four.x, -four.y, -four.z, -four.w);
  }
  const int64_t tail = 4 * vectors + i;
  if (has(Fault::lost_tail) && vectors > 0) return;
  if (has(Fault::trap) && tail == 20) __trap();
  if (tail >= count + has(Fault::read_past_the_end)) return;
  y[tail] = -x[tail];
  if (has(Fault::write_to_input)) x[tail] = 0;
}

void run_neg(const tensorvet::Call& call) {
  float* x = call.input(0).data<float>();
  const int64_t count = call.output().size();
  if (count == 0 && !has(Fault::empty_grid)) return;
  if (has(Fault::host_reads_device) && x[0] == 12345) return;
  const bool is_aligned = reinterpret_cast<uintptr_t>(x) % 16 == 0 || has(Fault::misaligned_vector);
  negate<<<blocks_for(count), kThreads>>>(x, call.output().data<float>(), count,
                                          is_aligned ? count / 4 : 0);
}

// The tree in shared memory, with the last steps in one warp.
__global__ void tree_sum(const float* x, float* sum, int64_t count) {
  extern __shared__ float storage[];
  volatile float* partial = storage;
  const unsigned t = threadIdx.x;
  float own = 0;
  for (int64_t i = t; i < count; i += blockDim.x) own += x[i];
  if (t < count || !has(Fault::unwritten_shared)) partial[t] = own;
  if (!has(Fault::divergent_barrier) || t < count) {
    if (!has(Fault::missing_barrier)) __syncthreads();
  } else {
    __syncthreads();
  }
  if (t >= 32) return;
  for (unsigned half = 32; half > 0; half /= 2) {
    if (t < half) partial[t] = partial[t] + partial[t + half];
    if (!has(Fault::lockstep_warp)) __syncwarp();
  }
  if (t == 0) *sum = partial[0];
}

__global__ void warp_sum_of_magnitudes(const float* x, float* sum, int64_t count) {
  const unsigned lane = threadIdx.x;
  float own = 0;
  for (int64_t i = lane; i < count; i += warpSize) own += fabsf(x[i]);
  if (has(Fault::shuffle_from_absent_lane) && lane > 0 && lane >= count) return;
  if (!has(Fault::mask_with_absent_lanes) || lane < count) {
    const unsigned mask = has(Fault::mask_without_caller) ? 0xffff : kAllLanes;
    for (int distance = 16; distance > 0; distance /= 2)
      own += __shfl_down_sync(mask, own, distance);
  }
  __syncthreads();
  if (lane == 0) *sum = own;
}

void require_one_result(const tensorvet::Call& call) {
  if (call.output().size() != 1) throw tensorvet::Unsupported("it folds only whole tensors");
}

void run_reduce_sum(const tensorvet::Call& call) {
  require_one_result(call);
  const size_t bytes = has(Fault::small_dynamic_shared) ? kThreads : kThreads * sizeof(float);
  tree_sum<<<1, kThreads, bytes>>>(call.input(0).data<float>(), call.output().data<float>(),
                                   call.input(0).size());
}

void run_reduce_l1(const tensorvet::Call& call) {
  require_one_result(call);
  warp_sum_of_magnitudes<<<1, 32>>>(call.input(0).data<float>(), call.output().data<float>(),
                                    call.input(0).size());
}

constexpr int kTile = 8;

__global__ void copy_rows(const float* x, float* y, int64_t rows, int64_t length) {
  __shared__ volatile float tile[kTile];  // Or nvcc would keep it in a register.
  const int64_t column = int64_t{blockIdx.x} * kTile + threadIdx.x;
  if (column >= length) return;
  const unsigned slot = threadIdx.x + has(Fault::index_past_tile);
  for (int64_t row = blockIdx.y; row < rows; row += gridDim.y) {
    tile[slot] = x[row * length + column];
    y[row * length + column] = tile[slot];
  }
}

void run_identity(const tensorvet::Call& call) {
  const tensorvet::Tensor x = call.input(0);
  if (x.size() == 0) return;
  const int64_t length = x.rank() == 0 ? 1 : x.extent(-1);
  const int64_t rows = x.size() / length;
  const dim3 grid(blocks_for(length, kTile), rows < 65535 || has(Fault::tall_grid) ? rows : 65535);
  const int64_t threads = length < kTile ? length : kTile;
  copy_rows<<<grid, threads>>>(x.data<float>(), call.output().data<float>(), rows, length);
}

struct Scatter {
  int rank;
  int axis;
  int64_t index_extents[8];
  int64_t extents[8];
};

__global__ void add_at(int* y, const int64_t* indices, const int* updates, int64_t count,
                       Scatter shape) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  int64_t rest = i;
  int64_t stride = 1;
  for (int axis = shape.rank - 1; axis >= 0; --axis) {
    const int64_t at = axis == shape.axis ? indices[i] : rest % shape.index_extents[axis];
    y += (at < 0 ? at + shape.extents[axis] : at) * stride;
    rest /= shape.index_extents[axis];
    stride *= shape.extents[axis];
  }
  if (has(Fault::plain_scatter)) {
    *y += updates[i];
  } else {
    atomicAdd(y, updates[i]);
  }
}

void run_scatter(const tensorvet::Call& call) {
  const tensorvet::Tensor y = call.output();
  const tensorvet::Tensor indices = call.input(1);
  if (indices.dtype() != "int64" || call.string("reduction") != "add") {
    throw tensorvet::Unsupported("it only adds, at int64 indices");
  }
  cudaMemcpy(y.data<int>(), call.input(0).data<int>(), y.size() * sizeof(int),
             cudaMemcpyDeviceToDevice);
  if (indices.size() == 0) return;
  Scatter shape{y.rank(), static_cast<int>(call.integer("axis") + y.rank()) % y.rank()};
  for (int axis = 0; axis < y.rank(); ++axis) {
    shape.index_extents[axis] = indices.extent(axis);
    shape.extents[axis] = y.extent(axis);
  }
  add_at<<<blocks_for(indices.size()), kThreads>>>(
      y.data<int>(), indices.data<int64_t>(), call.input(2).data<int>(), indices.size(), shape);
}

TENSORVET_KERNELS {
  tensorvet::bind("Neg", {"float32"}, run_neg);
  tensorvet::bind("ReduceSum", {"float32"}, run_reduce_sum);
  tensorvet::bind("ReduceL1", {"float32"}, run_reduce_l1);
  tensorvet::bind("Identity", {"float32"}, run_identity);
  tensorvet::bind("ScatterElements", {"int32"}, run_scatter);
}
