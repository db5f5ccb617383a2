name: Experiments
on: [pull_request]
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    env:
      OCA_REPOSITORY: OWNER/oca # Where your copy of oca comes from.
      OCA_VERSION: v0.1.0
    steps:
      - uses: actions/checkout@v4
      - name: Install oca
        run: gh release download "$OCA_VERSION" --repo "$OCA_REPOSITORY" --pattern 'oca-x86_64-unknown-linux-gnu.tar.gz' --output - | tar -xz -C "$RUNNER_TEMP"
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Check the snapshots
        run: |
          "$RUNNER_TEMP/oca" check experiments --markdown >> "$GITHUB_STEP_SUMMARY"
