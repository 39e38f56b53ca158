# A tag such as v0.1.0 becomes a draft release, with archives, .deb packages and checksums.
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
          # The oldest Ubuntu on offer, so that the binary asks for an old glibc.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      NAME: ctxwarden-${{ github.ref_name }}-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Test
        if: runner.os == 'Linux'
        run: cargo test --locked
      - run: cargo build --locked --release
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
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz *.deb >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
