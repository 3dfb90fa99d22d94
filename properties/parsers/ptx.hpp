#pragma once

#include "base/bytes.hpp"

namespace tensorvet {

// PTX is never written back. What loads must decode to code that keeps within its own arrays, since
// the machine does not check that as it runs.
bool ptx_survives(ByteView input);

}  // namespace tensorvet
