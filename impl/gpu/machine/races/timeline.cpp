#include "gpu/machine/races/timeline.hpp"

#include <algorithm>

namespace tensorvet::gpu {

uint64_t Clock::time_of(uint64_t stream) const {
  const auto found = times.find(stream);
  return found == times.end() ? 0 : found->second;
}

void Clock::join(const Clock& other) {
  for (const auto& [stream, time] : other.times) times[stream] = std::max(times[stream], time);
}

void Timeline::begin_task(Stream& stream, std::function<std::string()> text, bool is_dependent) {
  std::erase_if(begins_by_stream_,
                [&](const auto& each) { return each.second.back() <= host_.time_of(each.first); });
  if (begins_by_stream_.empty()) tasks_.clear();
  stream_ = &stream;
  stream.clock.join(host_);
  settled_ = tick();
  for (const auto& [id, begins] : begins_by_stream_) {
    const auto unordered = std::ranges::upper_bound(begins, stream.clock.time_of(id));
    if (unordered != begins.end()) settled_ = std::min(settled_, *unordered);
  }
  const auto own = begins_by_stream_.find(stream.id);
  overlaps_from_ = is_dependent && own != begins_by_stream_.end()
                       ? task_at(own->second.back()).overlapped_from
                       : 0;
  if (overlaps_from_ != 0) settled_ = std::min(settled_, overlaps_from_);
  tasks_.push_back({now_, stream.id, std::move(text)});
  begins_by_stream_[stream.id].push_back(now_);
}

// Dependents start only when every block allows it, so one block that has waited is enough.
void Timeline::start_dependents(bool has_waited) {
  Task& task = tasks_.back();
  task.overlapped_from = std::max(task.overlapped_from,
                                  has_waited || overlaps_from_ == 0 ? task.begin : overlaps_from_);
}

void Timeline::end_task() { stream_->clock.times[stream_->id] = now_; }

const Timeline::Task& Timeline::task_at(uint64_t time) const {
  return std::ranges::upper_bound(tasks_, time, {}, &Task::begin)[-1];
}

bool Timeline::precedes_task(uint64_t time) const {
  return time <= stream_->clock.time_of(task_at(time).stream);
}

bool Timeline::overlaps_until_its_wait(uint64_t time) const {
  return overlaps_from_ != 0 && time >= overlaps_from_ && task_at(time).stream == stream_->id &&
         time > host_.time_of(stream_->id);
}

}  // namespace tensorvet::gpu
