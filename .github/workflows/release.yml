name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 360
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - run: apt-get install -y --no-install-recommends bzip2
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory '*'
      - run: ci/release
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: release-checks
          path: |
            build/release-checks/*.*
            build/release-checks/*/report.html
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/packages
  draft:
    if: github.ref_type == 'tag'
    needs: gate
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" ./*.deb ./*.whl
        env:
          GH_TOKEN: ${{ github.token }}
