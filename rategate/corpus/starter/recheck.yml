# Rolls each recorded pair again, to see whether the model changed under its name. It calls the model, so it is no
# required check, and it does nothing until the secret RATEGATE_API_KEY is set.
name: rategate recheck

on:
  schedule:
    - cron: "23 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  key:
    runs-on: ubuntu-latest
    outputs:
      set: ${{ steps.look.outputs.set }}
    steps:
      - id: look
        env:
          IS_SET: ${{ secrets.RATEGATE_API_KEY != '' }}
        run: |
          echo "set=$IS_SET" >> "$GITHUB_OUTPUT"
          [ "$IS_SET" = true ] || echo "::notice::Nothing was rechecked: set the secret RATEGATE_API_KEY"
  recheck:
    needs: key
    if: needs.key.outputs.set == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # scenes need their commits
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install rategate from its git URL
        env:
          SOURCE: ${{ vars.RATEGATE_SOURCE }}
        run: pip install "${SOURCE:?set the repository variable RATEGATE_SOURCE to git+URL@COMMIT}"
      - name: Recheck
        working-directory: "."
        shell: bash
        env:
          OPENAI_API_KEY: ${{ secrets.RATEGATE_API_KEY }} # under the name that your detector reads
          JUDGE_API_KEY: ${{ secrets.RATEGATE_JUDGE_API_KEY }} # if there is a judge: the `api_key_env` of judge.json
          BUDGET: ${{ vars.RATEGATE_BUDGET || 10 }} # in the currency of each adapter's `price`
        run: rategate recheck --budget "$BUDGET" --md | tee -a "$GITHUB_STEP_SUMMARY"
