#include "gpu/machine/races/timeline.hpp"

#include <algorithm>

namespace tensorvet::gpu {
namespace {

uint64_t time_in(const Clock& clock, uint64_t stream) {
  const auto found = clock.times.find(stream);
  return found == clock.times.end() ? 0 : found->second;
}

}  // namespace

void Clock::join(const Clock& other) {
  for (const auto& [stream, time] : other.times) times[stream] = std::max(times[stream], time);
}

void Timeline::begin_task(Stream& stream, std::function<std::string()> text) {
  std::erase_if(begins_by_stream_,
                [&](const auto& each) { return each.second.back() <= time_in(host_, each.first); });
  if (begins_by_stream_.empty()) tasks_.clear();
  stream_ = &stream;
  stream.clock.join(host_);
  settled_ = tick();
  for (const auto& [id, begins] : begins_by_stream_) {
    const auto unordered = std::ranges::upper_bound(begins, time_in(stream.clock, id));
    if (unordered != begins.end()) settled_ = std::min(settled_, *unordered);
  }
  tasks_.push_back({now_, stream.id, std::move(text)});
  begins_by_stream_[stream.id].push_back(now_);
}

void Timeline::end_task() { stream_->clock.times[stream_->id] = now_; }

const Timeline::Task& Timeline::task_at(uint64_t time) const {
  return std::ranges::upper_bound(tasks_, time, {}, &Task::begin)[-1];
}

bool Timeline::precedes_task(uint64_t time) const {
  return time <= time_in(stream_->clock, task_at(time).stream);
}

}  // namespace tensorvet::gpu
