#pragma once

#include <sys/types.h>

// A process that outlives this one by a moment, even after SIGKILL, and kills the process groups
// that are in its care. The kernel does that only for children, and not for what they start.

namespace tensorvet {

void entrust_to_keeper(pid_t group);
void take_from_keeper(pid_t group);

}  // namespace tensorvet
