# Scans what a pull request adds to agents' files, and shows the findings in code scanning.
# Save as .github/workflows/ctxwarden.yml, and set the variable CTXWARDEN_GIT to ctxwarden's git address.
name: ctxwarden
on: pull_request

permissions:
  contents: read
  security-events: write

jobs:
  scan:
    runs-on: ubuntu-latest
    steps:
      - name: Install ctxwarden
        env:
          SOURCE: ${{ vars.CTXWARDEN_GIT }}
        run: cargo install --locked --git "$SOURCE" ctxwarden
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Scan
        id: scan
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        # The approvals are read as they were in BASE, so a pull request cannot approve itself.
        run: |
          if [ -e .ctxwarden-approvals ]; then set -- --approvals .ctxwarden-approvals; fi
          ctxwarden scan --since "$BASE" "$@" --format sarif >"$RUNNER_TEMP/ctxwarden.sarif"
      # Findings fail the scan, and are then the very thing to upload.
      - if: ${{ !cancelled() && steps.scan.outcome != 'skipped' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/ctxwarden.sarif
