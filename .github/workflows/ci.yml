name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test-and-package:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # For the test that runs gdb.
      options: --cap-add=SYS_PTRACE --init
    timeout-minutes: 240
    steps:
      - name: Install git
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - name: Trust the checkout
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/zluda-tools/tidy-passed
          key: build-${{ github.sha }}
          restore-keys: build-
      - name: Test
        run: .ci/run
        env:
          ZLUDA_TEST_MAY_SKIP: "0"
      - name: Package
        run: scripts/package
      - uses: actions/upload-artifact@v4
        with:
          name: zluda
          path: build/dist/*
          if-no-files-found: error
