# Copy this to .github/workflows/ in your repository, and list your files under `file`. Set the
# repository's variable TENSORVET_WHEEL to the URL of a release's wheel. Commit a known.txt, which
# may be empty.
name: kernels
on:
  pull_request:
  push:
    branches: [main] # Code scanning compares a pull request with this branch's results.
permissions:
  contents: read
  security-events: write
jobs:
  check:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        file: [kernels.cu, kernels.py]
    env:
      # As variables, so that no name is ever read as a part of a script.
      FILE: ${{ matrix.file }}
      WHEEL: ${{ vars.TENSORVET_WHEEL }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # A .cu file needs no torch.
      - run: pip install torch "tensorvet[cuda] @ $WHEEL"
      - run: tensorvet check "./$FILE" --known known.txt --jobs "$(nproc)" --out report
      - run: cat report/summary.md >>"$GITHUB_STEP_SUMMARY"
        if: ${{ !cancelled() }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report-${{ strategy.job-index }}
          path: report
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() }}
        with:
          sarif_file: report/report.sarif
