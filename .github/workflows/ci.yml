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
          # Users get FXC unless they have dxcompiler.dll, which the runner has.
          - { name: Windows with WARP and FXC, os: windows-latest, backend: dx12, compiler: fxc }
          - { name: Windows with WARP and DXC, os: windows-latest, backend: dx12, compiler: dxc }
    env:
      WGPU_BACKEND: ${{ matrix.backend }}
      # A compiler that is named but does not load leaves no adapter, and so fails the job.
      WGPU_DX12_COMPILER: ${{ matrix.compiler || 'auto' }}
      KRYLITH_REQUIRE_GPU: 1
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable --no-self-update
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers
      - run: cargo run --release -- devices
      - run: cargo test --release --no-fail-fast
      - run: cargo check --manifest-path examples/viewer/Cargo.toml

  shaders:
    name: Every shader through FXC, DXC, Tint and RADV
    runs-on: ubuntu-latest
    # The check reads the listings of Debian 12's Mesa.
    container: rust:1-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: .ci/shaders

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
