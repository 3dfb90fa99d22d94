# Flags that tensorvet's fuzz targets share with those that tensorvet_add_fuzzer makes.

set(TENSORVET_SANITIZERS -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)

# Stack depth is noise as a signal: it follows the size of a case, and not its paths.
set(TENSORVET_FUZZER_GUIDANCE -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth,indirect-calls)

# In a property's target, comparisons go to impl/base/feedback.cpp and not to the engine.
set(TENSORVET_FEEDBACK_LINK_OPTIONS pc switch cmpf cmpd cmp1 cmp2 cmp4 cmp8 const_cmp1 const_cmp2 const_cmp4 const_cmp8)
list(TRANSFORM TENSORVET_FEEDBACK_LINK_OPTIONS PREPEND "LINKER:--wrap=__sanitizer_cov_trace_")

# An engine's weak reference would not take it from an archive.
set(TENSORVET_PLUGIN_LINK_OPTIONS ${TENSORVET_FEEDBACK_LINK_OPTIONS} LINKER:--undefined=LLVMFuzzerInitialize)

# afl-clang-fast is tied to an older clang, so only AFL++'s runtime and driver are used, through
# targets/fuzz/afl_bridge.cpp.
set(TENSORVET_AFL_DIR /usr/lib/afl CACHE PATH "Holds libAFLDriver.a and afl-compiler-rt.o")
set(TENSORVET_AFL_RUNTIME "${TENSORVET_AFL_DIR}/libAFLDriver.a" "${TENSORVET_AFL_DIR}/afl-compiler-rt.o")
set(TENSORVET_AFL_LINK_OPTIONS
  "LINKER:--wrap=LLVMFuzzerTestOneInput,--undefined=__wrap_LLVMFuzzerTestOneInput,--undefined=LLVMFuzzerInitialize"
  "LINKER:--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort")
