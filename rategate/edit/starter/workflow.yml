name: rategate

on:
  pull_request:
  push:
    branches: [main, master]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # --base needs the merge base
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install rategate from its git URL, with only what a gate needs
        env:
          SOURCE: ${{ vars.RATEGATE_SOURCE }}
        run: pip install --no-deps "${SOURCE:?set the repository variable RATEGATE_SOURCE to git+URL@COMMIT}" msgspec numpy regex
      - name: Check the rates
        working-directory: "."
        env:
          BASE: ${{ github.event.pull_request.base.sha || 'HEAD' }}
        run: rategate check --base "$BASE"
