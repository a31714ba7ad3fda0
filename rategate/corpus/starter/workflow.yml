name: rategate

on:
  pull_request:
  merge_group:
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
          BASE: ${{ github.event.merge_group.base_sha || github.event.before }}
          BRANCH: ${{ github.ref_name }}
          DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          if [ "$GITHUB_EVENT_NAME" = pull_request ]; then # a merge is checked out, and the event's own base may lag
            BASE="$GITHUB_SHA^1"
          elif [ -z "$(printf %s "$BASE" | tr -d 0)" ]; then # the first push of a branch has no commit before it
            if [ "$BRANCH" = "$DEFAULT_BRANCH" ]; then exec rategate check --require-measured; fi
            BASE="origin/$DEFAULT_BRANCH"
          elif ! git cat-file -e "$BASE^{commit}" 2>/dev/null; then # a forced push left it behind
            git fetch --quiet origin "$BASE" || true
          fi
          rategate check --require-measured --base "$BASE"
