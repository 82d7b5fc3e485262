# Copy this to .github/workflows/, and test.sh to ci/. Set the repository's variable WARPLINE_SOURCE.
name: CUDA tests without a GPU
on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-24.04
    env:
      WARPLINE_SOURCE: ${{ vars.WARPLINE_SOURCE }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: .warpline-wheels
          key: warpline-ubuntu-24.04-${{ vars.WARPLINE_SOURCE }}
      - run: python3 -m pip install -e .
      - run: sh ci/test.sh
