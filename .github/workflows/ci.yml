name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: ./dev lint
      - run: ./dev docs
      - run: ./dev wheel
      - run: ./dev test

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.x"
      - name: Test the core on this processor
        run: cargo test --locked --package cbhf-core
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: auto
      - name: Try the wheel
        run: |
          pip install dist/*.whl pytest hypothesis
          cbhf run
          # The base install has no PyTorch.
          pytest tests/test_regret.py tests/test_gates.py tests/test_atomic.py tests/agents tests/bandit \
            -k "not (ppo or reinforce or actor-critic or ee-net)"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist
