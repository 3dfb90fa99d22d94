name: Nightly fuzzing
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  fuzz:
    strategy:
      fail-fast: false
      matrix:
        engine: [libfuzzer, afl]
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 120
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: tensorvet-out/fuzz
          key: corpus-${{ matrix.engine }}-${{ github.run_id }}
          restore-keys: corpus-${{ matrix.engine }}-
      - run: ci/nightly ${{ matrix.engine }}
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: tensorvet-out/fuzz
          key: corpus-${{ matrix.engine }}-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: fuzz-${{ matrix.engine }}
          path: |
            tensorvet-out/fuzz/*.*
            tensorvet-out/fuzz/findings
            tensorvet-out/fuzz/*/corpus
