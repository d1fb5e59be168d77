# A tag such as v0.3.0 drafts a release with binaries and wheels. A manual run only builds them.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.target }}
    strategy:
      fail-fast: false
      matrix:
        # A binary needs the glibc that it was built with or a newer one, so Linux builds in an old container.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, container: "buildpack-deps:jammy", cluster: true }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, container: "buildpack-deps:jammy", cluster: true }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 180
    env:
      TARGET: ${{ matrix.target }}
      SUFFIX: ${{ matrix.suffix }}
      CARGO_PROFILE_RELEASE_STRIP: symbols
    steps:
      # By default Git for Windows writes a symlink as a text file, and the crates reach sql/, queries/
      # and data/ by symlinks. It would also change the line endings of the SQL that is compiled in.
      - &same-files
        name: Check out the same files on every system
        run: |
          git config --global core.symlinks true
          git config --global core.autocrlf false
          git config --global core.longpaths true
      - uses: actions/checkout@v5
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: dtolnay/rust-toolchain@stable
        with:
          targets: ${{ matrix.target }}
      - name: Build flakehouse
        run: cargo +stable install --locked --path crates/flakehouse-cli --target "$TARGET" --root built
      # A build of its own, so that Ballista's features stay out of flakehouse.
      - name: Build flakehouse-cluster
        if: matrix.cluster
        run: cargo +stable install --locked --path crates/flakehouse-cluster --target "$TARGET" --root built
      - name: Build flakehouse-ci
        run: cargo +stable install --locked --path crates/flakehouse-ci --target "$TARGET" --root built
      - name: Run the demo
        run: built/bin/flakehouse demo
      - name: Pack
        run: |
          mkdir dist
          cp LICENSE built/bin/
          for binary in built/bin/flakehouse*; do
            name=$(basename "$binary" "$SUFFIX")
            tar -czf "dist/$name-$TARGET.tar.gz" -C built/bin "$name$SUFFIX" LICENSE
          done
      - name: Check that a CI job's download is under 10 MB
        run: test "$(wc -c <"dist/flakehouse-ci-$TARGET.tar.gz")" -lt 10000000
      - name: Check that the binary is too, on the commonest runner
        if: matrix.target == 'x86_64-unknown-linux-gnu'
        run: test "$(wc -c <built/bin/flakehouse-ci)" -lt 10000000
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist/
          if-no-files-found: error

  wheel:
    name: wheel for ${{ matrix.target }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    steps:
      - *same-files
      - uses: actions/checkout@v5
      # One abi3 wheel serves every later Python, so it is tried on the oldest.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      # On Linux this builds in a manylinux container, and checks the wheel against its rules.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          rust-toolchain: stable
          args: --release --locked --strip --out dist
      - name: Run a job from the wheel
        run: |
          python -m pip install --no-index dist/*.whl
          python -I .ci/try_wheel.py
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.target }}
          path: dist/
          if-no-files-found: error

  draft:
    if: github.event_name == 'push'
    needs: [build, wheel]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz *.whl >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *.tar.gz *.whl SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
