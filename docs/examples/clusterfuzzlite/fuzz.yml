# Copy this to .github/workflows/ in your repository. It fuzzes each pull request for five minutes,
# and the main branch for an hour each night, which builds up the corpus.
name: fuzz
on:
  pull_request:
  schedule:
    - cron: "0 3 * * *"
permissions: read-all
jobs:
  fuzz:
    runs-on: ubuntu-24.04
    steps:
      - uses: google/clusterfuzzlite/actions/build_fuzzers@v1
        with:
          language: c++
          sanitizer: address
          github-token: ${{ secrets.GITHUB_TOKEN }}
      - uses: google/clusterfuzzlite/actions/run_fuzzers@v1
        with:
          sanitizer: address
          github-token: ${{ secrets.GITHUB_TOKEN }}
          mode: ${{ github.event_name == 'schedule' && 'batch' || 'code-change' }}
          fuzz-seconds: ${{ github.event_name == 'schedule' && 3600 || 300 }}
