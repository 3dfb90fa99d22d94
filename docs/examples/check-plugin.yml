# Copy this to .github/workflows/ in your repository. Set its variable TENSORVET_DEB to the URL of a
# release's .deb, and commit a known.txt, which may be empty.
name: tensorvet
on: pull_request
permissions:
  contents: read
env:
  TENSORVET_DEB: ${{ vars.TENSORVET_DEB }}
jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates curl gcc libc6-dev
      - uses: actions/checkout@v4
      - run: curl -fsSL "$TENSORVET_DEB" -o /tmp/tensorvet.deb && apt-get install -y /tmp/tensorvet.deb
      - run: cc -O2 -shared -fPIC plugin.c -o plugin.so -lm
      # The merge gives the verdict.
      - run: tensorvet check plugin.so --known known.txt --shard ${{ matrix.shard }}/2 --out shard || [ $? = 1 ]
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shard
  merge:
    needs: check
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates curl gcc libc6-dev
      - uses: actions/checkout@v4
      - run: curl -fsSL "$TENSORVET_DEB" -o /tmp/tensorvet.deb && apt-get install -y /tmp/tensorvet.deb
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
      - run: tensorvet merge shard-* --out report
      # If a shard died, there are only the others' summaries.
      - run: (cat report/summary.md || cat shard-*/summary.md) >>"$GITHUB_STEP_SUMMARY"
        if: always()
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: report
