# shellcheck shell=bash
# Installs and builds on demand. Sourced by the other scripts here. It writes only to standard error,
# and a failure is exit status 2.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

die() {
  echo "tensorvet: $*" >&2
  exit 2
}

# need_packages NAME...: installs those Debian packages that are missing.
need_packages() {
  local installed package missing=() as_root=()
  installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' "$@" 2>/dev/null) || true
  for package in "$@"; do
    [[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || missing+=("$package")
  done
  if ((${#missing[@]} == 0)) || [[ -n ${TENSORVET_NO_INSTALL:-} ]]; then return; fi
  command -v apt-get >/dev/null ||
    die "there is no apt here. Install what these Debian packages provide, then run this again" \
      "with TENSORVET_NO_INSTALL=1: ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}" >&2
  # One unreachable source fails the update, though the others may well have what is needed.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=120 -o Dpkg::Use-Pty=0 "${missing[@]}" >&2 ||
    die "could not install: ${missing[*]}"
}

# with_lock NAME COMMAND...: keeps two runs from building the same thing at once.
with_lock() {
  mkdir -p "$root/build" || die "cannot write to $root/build"
  (
    flock 9
    "${@:2}" 9>&-
  ) 9>"$root/build/$1.lock" || exit 2
}

# Puts that of NVIDIA's wheels on PATH, unless there is one.
need_nvcc() {
  command -v nvcc >/dev/null && return
  environment cuda
  PATH=$PATH:$(echo "$root"/build/venv/cuda/lib/python*/site-packages/nvidia/cu13/bin)
}

# need_build_packages NAME...: what every build needs, and those.
need_build_packages() {
  need_packages clang-19 lld-19 g++ cmake ninja-build ccache libfmt-dev libcli11-dev nlohmann-json3-dev \
    libzstd-dev liblz4-dev libzip-dev libprotozero-dev libdlpack-dev libeigen3-dev libboost-dev "$@"
}

# configure PRESET
configure() {
  local packages=()
  [[ $1 == release || $1 == gcc ]] || packages=(libclang-rt-19-dev llvm-19 libgtest-dev librapidcheck-dev libmpfr-dev)
  need_build_packages "${packages[@]}"
  need_nvcc
  with_lock "$1" configure_if_stale "$1"
}

configure_if_stale() {
  local log
  # Ninja reruns CMake by itself for any change but one to the presets.
  [[ $root/build/$1/build.ninja -nt $root/CMakePresets.json ]] && return
  echo "Configuring build/$1" >&2
  log=$(cmake -S "$root" --preset "$1" 2>&1) || die "$log"
}

# build PRESET TARGET...
build() {
  configure "$1"
  with_lock "$1" build_stale "$@"
}

# The same objects as libFuzzer's targets, linked into build/afl/fuzz.
build_afl() {
  need_packages afl++
  build asan afl_fuzzers
}

# All that `cmake --install build/release` takes.
build_installable() {
  build asan fuzzers tensorvet_fuzzer
  build_afl
  build release tensorvet tensorvet_api tensorvet_worker_libfuzzer tensorvet_worker_afl
}

build_stale() {
  NINJA_STATUS="[$1 %f/%t, %es] " cmake --build "$root/build/$1" --parallel "$(nproc)" --target "${@:2}" |
    sed -u '/Re-checking globbed directories/d; /no work to do/d' >&2
  ((PIPESTATUS[0] == 0)) || die "the $1 build failed"
}

# environment NAME: makes build/venv/NAME hold what ci/requirements/NAME.txt lists.
environment() {
  cmp -s "$root/ci/requirements/$1.txt" "$root/build/venv/$1/requirements.txt" && return
  need_packages python3 python3-venv
  with_lock "venv-$1" make_environment "$root/ci/requirements/$1.txt" "$root/build/venv/$1"
}

# MXNet's wheel leaves these two libraries to the system.
mxnet_environment() {
  need_packages libgomp1 libquadmath0
  environment mxnet
}

make_environment() {
  local python=/usr/bin/python3
  cmp -s "$1" "$2/requirements.txt" && return
  [[ -x $python ]] || python=python3
  echo "Making a virtual environment in $2 with: $(grep -v '^#' "$1" | xargs)" >&2
  { "$python" -m venv --clear "$2" && "$2/bin/python" -m pip install --quiet -r "$1"; } >&2 ||
    die "could not make $2"
  # Copied last, so that an interrupted install is made again.
  cp "$1" "$2/requirements.txt"
}

# Builds and installs all that the tests need.
prepare_tests() {
  # Downloads take little of the cores' time, so they go on beside the builds.
  configure asan
  need_packages afl++ python3 python3-venv libgomp1 libquadmath0
  (environment dev && environment onnxruntime-1.24 && mxnet_environment && environment cuda &&
    environment torch) &
  local environments=$!
  # First, so that the other build finds nvcc's work in ccache.
  build release tensorvet_kernels tensorvet_testing_kernels
  # Each build ends in a few long compiles, beside which the other uses the idle cores.
  build release tensorvet tensorvet_api tensorvet_faults tensorvet_model_bench \
    tensorvet_bandwidth tensorvet_bandwidth_on_host tensorvet_instructions \
    tensorvet_worker_libfuzzer tensorvet_worker_afl &
  local release=$!
  build asan fuzzers afl_fuzzers tensorvet_fuzzer tests
  wait "$release"
  wait "$environments"
  export TENSORVET_NUMPY_PYTHON=$root/build/venv/dev/bin/python
  export TENSORVET_MXNET_PYTHON=$root/build/venv/mxnet/bin/python
}

# show_on_job_page FILE: adds Markdown to a GitHub job's page, if this is such a job.
show_on_job_page() {
  [[ -z ${GITHUB_STEP_SUMMARY:-} || ! -f $1 ]] || cat "$1" >>"$GITHUB_STEP_SUMMARY"
}

# run_gtests FLAG...: one shard for each core.
run_gtests() {
  seq 0 $(($(nproc) - 1)) | GTEST_TOTAL_SHARDS=$(nproc) xargs -P 0 -I '{}' \
    env GTEST_SHARD_INDEX='{}' "$root/build/asan/bin/tensorvet_tests" "$@"
}

# conda_install PREFIX PACKAGE...
conda_install() {
  local install=(micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}")
  command -v micromamba >/dev/null ||
    die "${*:2} comes from conda-forge. Install micromamba, or run the like of: ${install[*]@Q}"
  echo "Installing with micromamba in $1: ${*:2}" >&2
  "${install[@]}" >&2 || die "could not install ${*:2}"
}
