#pragma once

namespace tensorvet {

// The reference's time, in units of what one element takes.
inline double effort_of(double elements, double products) { return elements + products / 64; }

// Of all the operators that this thread has evaluated. Unlike a clock, it repeats on any machine.
inline thread_local double effort_so_far = 0;

}  // namespace tensorvet
