#pragma once

#include <optional>

#include "gpu/machine/memory_map.hpp"
#include "gpu/machine/reporter.hpp"

namespace tensorvet::cuda_host {

// Checks each access of a kernel before it is made: that it stays in bounds, reads what has been
// written, and races with no other.
class Monitor {
 public:
  Monitor(MemoryMap& memory, Ordering& ordering, Reporter& reporter)
      : memory_(memory), ordering_(ordering), reporter_(reporter) {}

  // Picks what fills shared memory: a large number of either sign, or NaN.
  void set_seed(uint64_t seed);
  void begin_launch(const machine::Launch& launch);

  // The most that a block of this launch has touched.
  size_t static_shared_bytes() const { return most_static_shared_; }

  // Each may stop the reporter, and the access must then not be made.
  void check(const void* address, size_t size, Use use, const void* site);
  void reject_misaligned(const void* address, size_t alignment, const void* site);
  void reject_index(int64_t index, std::string_view array_type, const void* site);

  // Volatile shared memory is the lock-step idiom that Volta broke, so it gets no allowance.
  bool is_shared(const void* address, const void* site);

  // Concludes what had to wait for the running thread's last write.
  void settle() {
    if (overwrite_) settle_overwrite();
  }

  // Concludes what had to wait for the other threads.
  void end_block();
  void end_launch();

 private:
  struct Touch {
    Access access;
    const Region* region;
    const char* address;
    size_t size;
  };

  // Two writes of one value are no race, and the value is known only afterwards.
  struct Overwrite {
    Touch touch;
    Access earlier;
    std::array<char, 16> before;
  };

  void check_history(const Touch& touch, Region& region);
  bool conflicts(const Access& earlier, Use use) const;
  void remember(Cell& cell, const Access& access, uint64_t birth) const;
  void settle_overwrite();

  void report_memory(const Touch& touch, std::string_view category, std::string_view problem);
  bool report_race(const Touch& touch, const Access& earlier);  // False if it is tolerated.
  void report_unwritten_read();
  std::string unwritten_text(const Touch& touch) const;
  void meet_shared(Region& region);
  std::string touch_text(const Touch& touch) const;

  MemoryMap& memory_;
  Ordering& ordering_;
  Reporter& reporter_;
  std::span<const char> parameters_;
  std::optional<Overwrite> overwrite_;

  // If another thread turns out to write there, the fault is a missing barrier.
  std::optional<Touch> unwritten_shared_read_;
  std::optional<Touch> unwritten_global_read_;

  uint8_t shared_filler_ = kPoisonByte;
  size_t static_shared_ = 0;
  size_t most_static_shared_ = 0;
};

}  // namespace tensorvet::cuda_host
