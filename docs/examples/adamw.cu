// A fused AdamW step, held to the reference's rule:  tensorvet check adamw.cu
#include <tensorvet.cuh>

struct Settings {
  float lr, beta1, beta2, epsilon, wd;
  int step;
};

__global__ void adamw(float* weight, const float* gradient, float* mean, float* variance, int64_t n,
                      Settings s) {
  const int64_t i = blockIdx.x * int64_t{blockDim.x} + threadIdx.x;
  if (i >= n) return;
  mean[i] = s.beta1 * mean[i] + (1 - s.beta1) * gradient[i];
  variance[i] = s.beta2 * variance[i] + (1 - s.beta2) * gradient[i] * gradient[i];
  const float corrected_mean = mean[i] / (1 - powf(s.beta1, s.step));
  const float root = sqrtf(variance[i] / (1 - powf(s.beta2, s.step)));
  weight[i] = weight[i] * (1 - s.lr * s.wd) - s.lr * corrected_mean / (root + s.epsilon);
}

TENSORVET_KERNELS {
  tensorvet::bind("adamw", {"float32"}, [](const tensorvet::Call& call) {
    const auto real = [&](const char* name) { return static_cast<float>(call.real(name)); };
    const Settings settings{real("lr"),      0.9f,       real("beta2"),
                            real("epsilon"), real("wd"), static_cast<int>(call.integer("step"))};
    const int64_t n = call.input(0).size();
    adamw<<<(n + 255) / 256, 256>>>(call.output(0).data<float>(), call.input(1).data<float>(),
                                    call.output(1).data<float>(), call.output(2).data<float>(), n,
                                    settings);
  }).spec(R"(
    weight, gradient, mean: [n]; variance: [n] positive; n: 1..
    lr: 0.001 | 0.1; beta2: 0.999 | 0.95; epsilon: 1e-8 | 0.001; wd: 0.0 | 0.1; step: 1..100000
    w, m, v = UpdateRule(weight, gradient, mean, variance, rule='adamw', lr=lr, beta2=beta2, epsilon=epsilon, wd=wd, step=step)
    return w in weight, m in mean, v in variance
  )");
}
