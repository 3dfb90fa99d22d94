#!/usr/bin/env bash
# provide.sh PAGE CHECKOUT: builds what the commands of that page take their reader to have.
set -euo pipefail
mkdir -p build include tests
touch known.txt util.cu
case $1 in
  ci.md) cc -shared -fPIC -I "$2/impl/backends/plugin/include" "$2/docs/examples/leaky_relu_plugin.c" -o plugin.so ;;
  developing.md) ln -s "$2/build/asan" build/asan ;;
  models.md) python make_model.py ;;
  run.md)
    nvcc -arch=sm_90 main.cu -o build/tests
    cp train.py tests/test_kernels.py
    ;;
esac
