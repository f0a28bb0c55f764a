name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Linux with lavapipe, os: ubuntu-latest, backend: vulkan }
          - { name: macOS with Metal, os: macos-latest, backend: metal }
          # The runner has no GPU, so DX12's only adapter is WARP.
          - { name: Windows with WARP, os: windows-latest, backend: dx12 }
    env:
      WGPU_BACKEND: ${{ matrix.backend }}
      KRYLITH_REQUIRE_GPU: 1
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable --no-self-update
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers
      - run: cargo run --release -- devices
      - run: cargo test --release
      - run: cargo check --manifest-path examples/viewer/Cargo.toml

  platforms:
    name: Type checks and the browser
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      CHROMIUM: google-chrome
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable --no-self-update
      - run: rustup target add aarch64-apple-darwin x86_64-pc-windows-msvc wasm32-unknown-unknown
      - run: .ci/platforms
