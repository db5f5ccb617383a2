name: Release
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
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu, binary: oca }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu, binary: oca }
          - { os: macos-latest, target: aarch64-apple-darwin, binary: oca }
          - { os: windows-latest, target: x86_64-pc-windows-msvc, binary: oca.exe }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
      - run: cargo run --release --locked -- check experiments
      - run: tar -czf oca-${{ matrix.target }}.tar.gz -C target/release ${{ matrix.binary }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: oca-${{ matrix.target }}.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes oca-*.tar.gz
        env:
          GH_TOKEN: ${{ github.token }}
