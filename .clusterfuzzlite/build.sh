#!/usr/bin/env bash
# Builds the fuzz targets for ClusterFuzzLite and OSS-Fuzz, with the caller's compiler and flags.
set -euo pipefail
: "${CXX:?}" "${CXXFLAGS:?}" "${LIB_FUZZING_ENGINE:?}" "${SRC:?}" "${OUT:?}"
project=$SRC/tensorvet
[[ -d $project ]] || project=$(dirname "$(readlink -f "$0")")/..
tree=${WORK:-$(mktemp -d)}/tensorvet

# Debian's libFuzzer needs libstdc++, even beside libc++. The container's needs neither.
engine=$LIB_FUZZING_ENGINE
mkdir -p "$tree"
read -ra flags <<<"$CXXFLAGS $LIB_FUZZING_ENGINE"
"$CXX" "$project/targets/fuzz/empty.cpp" "${flags[@]}" -o "$tree/empty" 2>/dev/null ||
  engine+=";-l:libstdc++.so.6"

# CMake reads CXX and CXXFLAGS by itself. The project has no C, so CC and CFLAGS have no work to do.
cmake -S "$project" -B "$tree" -G Ninja -DTENSORVET_INSTRUMENT=external "-DTENSORVET_ENGINE=$engine"
cmake --build "$tree" --parallel "$(nproc)" --target fuzzers

# The image that runs them has only the C library.
mkdir -p "$OUT/lib"
ldd "$tree/bin/tensorvet_fuzz" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|resolv)\.so/ {print $3}' |
  xargs -r cp -L -t "$OUT/lib"

first=
for target in "$tree"/fuzz/*; do
  name=$(basename "$target")
  # One program is every target, by the name that it is run under.
  if [[ -n $first ]]; then ln -f "$first" "$OUT/$name"; else cp -fL "$target" "${first:=$OUT/$name}"; fi
  rm -f "$OUT/${name}_seed_corpus.zip"
  zip -qj "$OUT/${name}_seed_corpus.zip" "$project/corpus/$name/seeds"/*
  dictionary=$project/corpus/$name/dictionary.dict
  [[ -f $dictionary ]] || dictionary=$project/corpus/choices.dict
  cp "$dictionary" "$OUT/$name.dict"
  printf '[libfuzzer]\nmax_len = 4096\ntimeout = 25\nrss_limit_mb = 2560\ndict = %s\n' "$name.dict" >"$OUT/$name.options"
done
