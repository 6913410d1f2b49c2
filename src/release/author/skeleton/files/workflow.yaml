name: Release

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: write

# Two runs at once would both take the next version.
concurrency: release-${{ github.ref }}

jobs:
  release:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install clusterstack
        env:
          CLUSTERSTACK_GIT: ${{ vars.CLUSTERSTACK_GIT }}
        run: cargo install --locked --git "${CLUSTERSTACK_GIT:?set this repository variable to the Git URL of clusterstack}" clusterstack

      - name: Validate
        run: clusterstack validate .

      - name: Publish the next version, if anything has changed
        if: github.event_name == 'push'
        env:
          GIT_ACCESS_TOKEN: ${{ github.token }}
          COSIGN_KEY: ${{ secrets.COSIGN_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: |
          source="github://$GITHUB_REPOSITORY"
          release=$(clusterstack package . --output "$RUNNER_TEMP/out" --previous "$source")
          if [ -n "$release" ]; then
            clusterstack publish "$release" "$source" --commit "$GITHUB_SHA" ${COSIGN_KEY:+--sign env://COSIGN_KEY}
          fi
