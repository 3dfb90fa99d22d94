#pragma once

#include <functional>
#include <thread>

#include "scenario.cuh"

// One stream writes and another then reads, with only `order` between them. Its name plants its
// loss.
inline void hand_over(const char* name, cudaStream_t from, cudaStream_t to,
                      const std::function<void()>& order) {
  int* x = filled(0);
  int* y = filled(1);
  set<<<1, kCount, 0, from>>>(x, 2);
  if (!planted(name)) order();
  add<<<1, kCount, 0, to>>>(y, x);
  OK(cudaDeviceSynchronize());
  EXPECT(all_are(y, 3));
}

SCENARIO(explicit_waits) {
  const cudaStream_t a = new_stream(), b = new_stream();
  const cudaEvent_t event = new_event();
  hand_over("no_stream_wait", a, b, [&] { OK(cudaStreamSynchronize(a)); });
  hand_over("no_device_wait", a, b, [&] { OK(cudaDeviceSynchronize()); });
  hand_over("no_query", a, b, [&] {
    while (cudaStreamQuery(a) == cudaErrorNotReady) continue;
  });
  hand_over("no_event_wait", a, b, [&] {
    OK(cudaEventRecord(event, a));
    OK(cudaEventSynchronize(event));
  });
  hand_over("no_event", a, b, [&] {
    if (!planted("stale_event")) OK(cudaEventRecord(event, a));
    OK(cudaStreamWaitEvent(b, event));
  });
}

SCENARIO(implicit_waits) {
  const cudaStream_t a = new_stream(cudaStreamDefault), b = new_stream(cudaStreamDefault);
  const cudaStream_t free_running = new_stream();
  int* other = filled(0);
  int host[kCount];
  hand_over("nothing", a, cudaStreamLegacy, [] {});
  hand_over("nothing", cudaStreamLegacy, cudaStreamPerThread, [] {});
  hand_over("nothing", planted("non_blocking") ? free_running : a, cudaStreamLegacy, [] {});
  hand_over("no_legacy_work", a, b, [&] { set<<<1, kCount, 0, cudaStreamLegacy>>>(other, 0); });
  hand_over("no_copy", nullptr, free_running,
            [&] { OK(cudaMemcpy(host, other, kBytes, cudaMemcpyDefault)); });
  hand_over("no_free", free_running, b, [&] { OK(cudaFree(other)); });
}

// These calls look as if they wait, and do not.
SCENARIO(calls_that_return_early) {
  const cudaStream_t stream = new_stream();
  int *x = filled(0), *y = filled(1), *z = filled(2);
  const auto then_read = [&](const char* name) {
    if (!planted(name)) OK(cudaStreamSynchronize(nullptr));
    add<<<1, kCount, 0, stream>>>(y, x);
    OK(cudaStreamSynchronize(stream));
  };
  OK(cudaMemset(x, 0, kBytes));  // memset
  then_read("memset");
  OK(cudaMemcpy(x, z, kBytes, cudaMemcpyDeviceToDevice));  // device_copy
  then_read("device_copy");
  const std::vector<int> pageable(kCount, 4);
  OK(cudaMemcpy(x, pageable.data(), kBytes, cudaMemcpyHostToDevice));  // pageable_copy
  then_read("pageable_copy");
  EXPECT(all_are(y, 7));
}

SCENARIO(short_lived_streams) {
  int* x = filled(0);
  for (int round = 0; round < 200; ++round) {
    const cudaStream_t stream = new_stream();
    set<<<1, kCount, 0, stream>>>(x, round);
    if (!planted("destroy_is_no_wait")) OK(cudaStreamSynchronize(stream));
    OK(cudaStreamDestroy(stream));
  }
  OK(cudaDeviceSynchronize());
  EXPECT(all_are(x, 199));
}

// It races if each thread has a default stream of its own.
SCENARIO(host_threads) {
  int* x = filled(0);
  const auto work = [x](int value) { set<<<1, kCount>>>(x, value); };
  work(1);
  std::thread(work, 2).join();
  OK(cudaDeviceSynchronize());
  EXPECT(all_are(x, 2));
}

SCENARIO(callbacks_and_timing) {
  const cudaStream_t stream = new_stream();
  const cudaEvent_t start = new_event(), end = new_event();
  float milliseconds = -1;
  GIVES(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, start, end));
  int* pinned;
  OK(cudaMallocHost(&pinned, kBytes));
  OK(cudaEventRecord(start, stream));
  set<<<1, kCount, 0, stream>>>(pinned, 3);
  OK(cudaLaunchHostFunc(stream, [](void* data) { *static_cast<int*>(data) *= 5; }, pinned));
  const auto callback = [](cudaStream_t, cudaError_t, void* data) {
    *static_cast<int*>(data) += 1;
  };
  OK(cudaStreamAddCallback(stream, callback, pinned, 0));
  OK(cudaEventRecord(end, stream));
  OK(cudaEventSynchronize(end));
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  EXPECT(pinned[0] == 16 && milliseconds > 0);
  OK(cudaStreamDestroy(stream));
  if (planted("destroyed_stream")) cudaStreamSynchronize(stream);  // destroyed_stream
}
