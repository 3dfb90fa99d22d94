# Copy this, build.sh and project.yaml to .clusterfuzzlite/ in your repository, which has tensorvet's
# source in third_party/tensorvet.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
RUN apt-get update && apt-get install -y --no-install-recommends ninja-build zip g++ libfmt-dev \
    nlohmann-json3-dev libboost-dev libzstd-dev liblz4-dev libzip-dev libprotozero-dev libdlpack-dev libeigen3-dev
COPY . $SRC/mine
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/mine
