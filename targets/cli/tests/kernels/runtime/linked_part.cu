__device__ int offset;
__device__ int twice(int x) { return 2 * x; }
