#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace tensorvet::gpu {

// For each stream, the time up to which its work is known to be done.
struct Clock {
  std::map<uint64_t, uint64_t> times;

  uint64_t time_of(uint64_t stream) const;
  void join(const Clock& other);
};

// Work runs at once, in the order that it is given. Clocks say what CUDA promises of that order.
struct Stream {
  uint64_t id = 0;
  Clock clock;  // What its next work comes after. The machine adds that work when it is done.
};

// The machine's one clock, and the tasks that have run by it: launches, copies and fills.
class Timeline {
 public:
  struct Task {
    uint64_t begin;
    uint64_t stream;
    std::function<std::string()> text;  // As in "the copy at main.cu:9".

    // Set once it lets its dependents start. They may overlap its stream's tasks from this time.
    uint64_t overlapped_from = 0;
  };

  uint64_t now() const { return now_; }
  uint64_t tick() { return ++now_; }
  Clock& host_clock() { return host_; }

  // A dependent task may start early, if the one before it in its stream has allowed that.
  void begin_task(Stream& stream, std::function<std::string()> text, bool is_dependent);
  void start_dependents(bool has_waited);
  void end_task();

  uint64_t task_begin() const { return tasks_.back().begin; }

  // All that happened before this time precedes the running task.
  uint64_t settled() const { return settled_; }

  // These take a time between that and the running task's begin.
  const Task& task_at(uint64_t time) const;
  bool precedes_task(uint64_t time) const;
  bool overlaps_until_its_wait(uint64_t time) const;

 private:
  uint64_t now_ = 1;
  uint64_t settled_ = 1;
  uint64_t overlaps_from_ = 0;
  Clock host_;
  Stream* stream_ = nullptr;

  // Since the host last waited for everything.
  std::vector<Task> tasks_;
  std::map<uint64_t, std::vector<uint64_t>> begins_by_stream_;
};

// The time from a task's begin to its end.
class TaskSpan {
 public:
  TaskSpan(Timeline& timeline, Stream& stream, std::function<std::string()> text,
           bool is_dependent = false)
      : timeline_(timeline) {
    timeline.begin_task(stream, std::move(text), is_dependent);
  }
  TaskSpan(const TaskSpan&) = delete;
  TaskSpan& operator=(const TaskSpan&) = delete;
  ~TaskSpan() { timeline_.end_task(); }

 private:
  Timeline& timeline_;
};

}  // namespace tensorvet::gpu
