# Older images have no fmt 9.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
RUN apt-get update && apt-get install -y --no-install-recommends ninja-build zip g++ python3-venv \
    libfmt-dev nlohmann-json3-dev libboost-dev libzstd-dev liblz4-dev libzip-dev libprotozero-dev libdlpack-dev libeigen3-dev
COPY ci/requirements/cuda.txt /opt/cuda.txt
RUN /usr/bin/python3 -m venv /opt/cuda && /opt/cuda/bin/pip install -r /opt/cuda.txt && \
    ln -s /opt/cuda/lib/python3*/site-packages/nvidia/cu13 /usr/local/cuda
COPY . $SRC/tensorvet
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/tensorvet
