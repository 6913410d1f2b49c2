name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

jobs:
  release:
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      # The repository variable IMAGE is the image's name with its registry, and no tag.
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Check the tag and the code
        run: |
          grep -qx "appVersion: ${GITHUB_REF_NAME#v}" deploy/chart/Chart.yaml
          rustup toolchain install 1.95 --profile default
          rustup default 1.95
          .ci/run

      - name: Build and push the image
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
          USERNAME: ${{ vars.REGISTRY_USERNAME || github.actor }}
        run: |
          image="${IMAGE:?set the repository variable IMAGE}:${GITHUB_REF_NAME#v}"
          docker build --file deploy/Dockerfile --tag "$image" .
          docker login --username "$USERNAME" --password-stdin "${IMAGE%%/*}" <<<"$PASSWORD"
          docker push "$image"
          mkdir assets
          docker cp "$(docker create "$image"):/usr/local/bin/clusterstack" assets/clusterstack-linux-amd64

      - name: Publish the assets
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sed -i "s|^  repository: clusterstack$|  repository: $IMAGE|" deploy/chart/values.yaml
          sed -i "s|localhost/clusterstack|$IMAGE|" deploy/clusterctl/values.yaml
          make generate
          .tools/bin/helm package deploy/chart --destination assets
          cp deploy/install.yaml deploy/clusterctl/{metadata,addon-components}.yaml deploy/monitoring/dashboard.json assets
          (cd assets && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes assets/* SHA256SUMS
