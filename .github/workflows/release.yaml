name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: |
          grep -qx "appVersion: ${GITHUB_REF_NAME#v}" deploy/chart/Chart.yaml
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      # The image's test runs in a user namespace.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # The tests' node loads no kernel module by itself.
      - run: tests/node/contain --missing-modules | xargs --no-run-if-empty sudo modprobe -a
        shell: bash
      # The node needs root, and root needs this user's Rust.
      - run: >-
          sudo env "PATH=$PATH" "CARGO_HOME=${CARGO_HOME:-$HOME/.cargo}" "RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup}"
          "RUSTUP_TOOLCHAIN=$RUSTUP_TOOLCHAIN" .ci/run

  build:
    strategy:
      matrix:
        include:
          # The CLI runs wherever the C library is as new as its builder's.
          - {runner: ubuntu-22.04, targets: cli image}
          - {runner: ubuntu-22.04-arm, targets: cli image}
          - {runner: macos-15-intel, targets: cli}
          - {runner: macos-15, targets: cli}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make ${{ matrix.targets }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist

  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      # Repository variables, which deploy/release.mk explains. Both name one registry.
      IMAGE: ${{ vars.IMAGE }}
      CHARTS: ${{ vars.CHARTS }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: target/dist
      - run: make assets
      - run: .tools/bin/crane auth login --username "$USERNAME" --password-stdin "${IMAGE%%/*}" <<<"$PASSWORD"
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
          USERNAME: ${{ vars.REGISTRY_USERNAME || github.actor }}
      - run: make push-image push-chart
      - run: make publish
        env:
          GH_TOKEN: ${{ github.token }}
