#include "gpu/runtime/borrowed_stream.hpp"

#include "gpu/runtime/state.hpp"

namespace tensorvet::gpu::runtime {
namespace {

// With more than this, an id is taken though its work may be running. That can only hide a race.
constexpr size_t kMostIdleIds = 64;

struct StreamIds {
  struct Idle {
    uint64_t id;
    uint64_t last_time;
  };

  uint64_t count = 0;
  std::vector<Idle> idle;
};

}  // namespace

BorrowedStream::BorrowedStream(Clock after) : Stream{.clock = std::move(after)} {
  auto& [count, idle] = the<StreamIds>();
  auto found = std::ranges::find_if(idle, [&](const StreamIds::Idle& other) {
    return std::max(clock.time_of(other.id), machine().host_clock().time_of(other.id)) >=
           other.last_time;
  });
  if (found == idle.end() && idle.size() > kMostIdleIds) found = idle.begin();
  if (found == idle.end()) {
    id = count++;
    return;
  }
  id = found->id;
  clock.times[id] = std::max(clock.time_of(id), found->last_time);
  idle.erase(found);
}

BorrowedStream::~BorrowedStream() { the<StreamIds>().idle.push_back({id, clock.time_of(id)}); }

}  // namespace tensorvet::gpu::runtime
