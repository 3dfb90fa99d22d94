name: GPU
# Never on a pull request: its code would run on your own machine.
on:
  workflow_dispatch:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  kernels:
    # It needs Debian 12, and a GPU whose driver is as new as its nvcc, or as CUDA 13 if it has none.
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: ci/gpu
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gpu
          path: tensorvet-out/gpu
