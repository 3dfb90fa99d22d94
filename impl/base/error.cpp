#include "base/error.hpp"

#include <cstdio>
#include <cstdlib>

namespace tensorvet {

void throw_error(fmt::string_view pattern, fmt::format_args arguments) {
  throw Error(format_arguments(pattern, arguments));
}

void invariant_broken(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "tensorvet: broken invariant at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace tensorvet
