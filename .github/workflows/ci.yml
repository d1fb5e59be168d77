name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.script }}
    strategy:
      fail-fast: false
      matrix:
        script: [run, check-release]
    runs-on: ubuntu-24.04
    # The scripts expect Debian. A fixed Rust keeps new lints from failing an unrelated change.
    container: rust:1.95-bookworm
    timeout-minutes: 90
    env:
      CARGO_INCREMENTAL: "0"
    steps:
      - uses: actions/checkout@v5
      - name: Install what the scripts expect
        run: |
          git config --global --add safe.directory '*'
          rustup component add clippy rustfmt
          apt-get update -qq
          apt-get install -qq -y nodejs npm python3-venv
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: .ci/${{ matrix.script }}
