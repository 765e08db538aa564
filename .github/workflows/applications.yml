name: Applications

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # The Linux application runs on systems whose C library is at least as new as the builder's.
        os: [ubuntu-22.04, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Install the Linux tools
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes desktop-file-utils xdotool xvfb
      - name: Install NSIS
        if: runner.os == 'Windows'
        run: |
          choco install --yes --no-progress nsis
          echo 'C:\Program Files (x86)\NSIS' >> "$GITHUB_PATH"
      - name: Test
        run: python scripts/bootstrap.py test
      - name: Build
        run: |
          python -m pip install --editable ".[bundle]"
          python -m scripts.bundle.build
      - name: Install the application and do a job with it
        run: ${{ runner.os == 'Linux' && 'xvfb-run -a' || '' }} python -m scripts.bundle.verify
      - uses: actions/upload-artifact@v5
        with:
          name: neurosim-${{ runner.os }}
          path: dist/*
