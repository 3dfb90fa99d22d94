tensorvet_library(ptx USES base)

# For its own fuzz target. Elsewhere a kernel is read at its first launch alone, and those edges
# would make the input seem new to libFuzzer and unstable to AFL++.
if(TENSORVET_INSTRUMENT)
  tensorvet_library(guiding_ptx USES base GUIDE_BY COMPARISONS)
endif()
