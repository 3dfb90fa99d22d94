# Older images have no fmt 9.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
RUN apt-get update && apt-get install -y --no-install-recommends ninja-build zip g++ \
    libfmt-dev nlohmann-json3-dev libzstd-dev liblz4-dev libzip-dev libprotozero-dev libdlpack-dev libeigen3-dev
COPY . $SRC/tensorvet
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/tensorvet
