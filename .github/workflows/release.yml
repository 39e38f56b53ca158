# A tag such as v0.1.0 becomes a draft release, with archives, .deb packages, a Homebrew formula, checksums
# and attestations.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-26, target: aarch64-apple-darwin }
          - { runner: macos-26-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      # Otherwise SQLite is compiled for the runner's own macOS.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
      NAME: ctxwarden-${{ github.ref_name }}-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Test
        if: runner.os == 'Linux'
        run: cargo test --locked
      # A binary built on the runner itself would ask for a glibc that Ubuntu 22.04 and Debian 12 lack.
      - name: Build against glibc 2.35
        if: runner.os == 'Linux'
        run: |
          docker run --rm -v "$(rustc --print sysroot):/rust:ro" -v "$PWD:/source" -w /source ubuntu:22.04 sh -ec '
            apt-get update -qq
            DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends ca-certificates gcc libc6-dev
            PATH="/rust/bin:$PATH" cargo build --locked --release
          '
      - name: Build
        if: runner.os == 'macOS'
        run: cargo build --locked --release
      - name: Check that the tag is the version
        run: test "$(target/release/ctxwarden --version)" = "ctxwarden ${GITHUB_REF_NAME#v}"
      - name: Hold a canary with the built binary
        run: packaging/smoke-test target/release/ctxwarden
      - name: Pack the archive
        run: |
          mkdir -p "$NAME/completions" dist
          cp -R target/release/ctxwarden README.md LICENSE-* docs "$NAME"
          "$NAME/ctxwarden" man >"$NAME/ctxwarden.1"
          for shell in bash zsh fish; do
            "$NAME/ctxwarden" completions "$shell" >"$NAME/completions/ctxwarden.$shell"
          done
          tar -czf "dist/$NAME.tar.gz" "$NAME"
      - name: Pack the .deb
        if: runner.os == 'Linux'
        run: packaging/deb/build target/release/ctxwarden dist
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist/
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          sparse-checkout: packaging/homebrew
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - name: Write the checksums and the formula
        working-directory: dist
        run: |
          # GitHub would rename a pre-release's .deb, which SHA256SUMS would then not name.
          for package in *.deb; do
            if [[ $package == *"~"* ]]; then mv "$package" "${package//"~"/.}"; fi
          done
          sha256sum -- *.tar.gz *.deb >SHA256SUMS
          ../packaging/homebrew/formula "${GITHUB_REF_NAME#v}" \
            "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" SHA256SUMS >ctxwarden.rb
          sha256sum ctxwarden.rb >>SHA256SUMS
      - uses: actions/attest@v4
        with:
          subject-path: dist/*
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- dist/*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
