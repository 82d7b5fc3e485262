name: Build, test and package
on: [push, pull_request]

jobs:
  toolkit:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, dev: ./dev, test: test }
          - { runner: ubuntu-24.04-arm, dev: ./dev, test: test --target aarch64-linux }
          - { runner: windows-2025, dev: ./dev.ps1, test: test }
          - { runner: windows-11-arm, dev: ./dev.ps1, test: test }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: ${{ matrix.dev }} ${{ matrix.test }}
      - run: ${{ matrix.dev }} dist
      - uses: actions/upload-artifact@v4
        with:
          name: warpline-${{ matrix.runner }}
          path: target/dist/*
