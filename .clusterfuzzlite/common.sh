# shellcheck shell=bash
# What build.sh and build_plugin.sh share. Both build with the caller's compiler and flags.
: "${CXX:?}" "${CXXFLAGS:?}" "${LIB_FUZZING_ENGINE:?}" "${OUT:?}"
project=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/..
tree=${WORK:-$(mktemp -d)}/tensorvet

# build TARGET [CMAKE_FLAG]...
build() {
  # Debian's libFuzzer needs libstdc++, even beside libc++. The container's needs neither.
  local engine=$LIB_FUZZING_ENGINE flags
  mkdir -p "$tree"
  read -ra flags <<<"$CXXFLAGS $LIB_FUZZING_ENGINE"
  "$CXX" "$project/targets/fuzz/own/empty.cpp" "${flags[@]}" -o "$tree/empty" 2>/dev/null ||
    engine+=";-l:libstdc++.so.6"
  # CMake reads CXX and CXXFLAGS by itself.
  cmake -S "$project" -B "$tree" -G Ninja -DTENSORVET_INSTRUMENT=external "-DTENSORVET_ENGINE=$engine" "${@:2}"
  cmake --build "$tree" --parallel "$(nproc)" --target "$1"
}

# equip NAME SEEDS: puts beside that target in $OUT what it needs.
equip() {
  # The image that runs it has only the C library.
  mkdir -p "$OUT/lib"
  ldd "$OUT/$1" | awk -v out="$OUT" '$2 == "=>" && index($3, out) != 1 && $1 !~ /^lib(c|m|dl|rt|pthread|resolv)\.so/ {print $3}' |
    xargs -r cp -L -t "$OUT/lib"
  rm -f "$OUT/$1_seed_corpus.zip"
  [[ ! -d $2 ]] || zip -qj "$OUT/$1_seed_corpus.zip" "$2"/*
  printf '[libfuzzer]\nmax_len = 4096\ntimeout = 25\nrss_limit_mb = 2560\n' >"$OUT/$1.options"
}
