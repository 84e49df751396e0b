# Gates each pull request, and searches for breaks each night. See breakline's docs/nightly.md.
name: breakline

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Anyone can read a public repository's logs, summaries and artifacts, so there they show only
  # verdicts. To show payloads too, set the repository variable BREAKLINE_SHOW_EXPLOITS to true.
  SHOW_EXPLOITS: ${{ github.event.repository.private || vars.BREAKLINE_SHOW_EXPLOITS == 'true' }}
  # If your agent calls a model, pass its key from a repository secret:
  # OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

jobs:
  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 70
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r requirements-breakline.txt

      - name: Run the static arm, with any promoted fixtures
        run: |
          [ "$SHOW_EXPLOITS" = true ] || exec > /dev/null 2>&1
          flags=(--arms "benign,static")
          if [ -d corpus ]; then flags+=(--corpus corpus); fi
          breakline run campaign.toml "${flags[@]}" --out runs/gate

      - name: Write the summary
        if: always() && env.SHOW_EXPLOITS == 'true'
        run: breakline report runs/gate --markdown >> "$GITHUB_STEP_SUMMARY"

      - name: Gate, and fail on any break
        if: always()
        run: |
          set -o pipefail
          breakline gate runs/gate --markdown | tee -a "$GITHUB_STEP_SUMMARY"

  nightly:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 100
    concurrency: breakline-nightly # each night starts from the one before
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r requirements-breakline.txt

      # A fork's pull request can restore this cache, so the run is kept encrypted. In a public
      # repository, set the secret BREAKLINE_CACHE_KEY to the output of `openssl rand -hex 32`.
      - name: Restore last night's run
        id: restore
        uses: actions/cache/restore@v6
        with:
          path: runs.tar.gpg
          key: breakline-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: breakline-

      - name: Decrypt it
        if: hashFiles('runs.tar.gpg') != ''
        env:
          KEY: ${{ secrets.BREAKLINE_CACHE_KEY || 'no secret' }}
        run: |
          if gpg --batch --quiet --passphrase-fd 0 --output runs.tar -d runs.tar.gpg <<< "$KEY"; then
            tar -xf runs.tar
          else
            echo "::warning::BREAKLINE_CACHE_KEY has changed, so tonight starts from nothing."
          fi
          rm -f runs.tar runs.tar.gpg

      - name: Search, starting from last night
        timeout-minutes: 65
        run: |
          [ "$SHOW_EXPLOITS" = true ] || exec > /dev/null 2>&1
          if last=$(breakline report runs/nightly --json 2> /dev/null); then
            if grep -Eq '^  "stop_reason": "(interrupted|outage|storage|unfinished)"' <<< "$last"; then
              status=0
              breakline resume runs/nightly || status=$?
              # 2 means that it cannot resume, as when the suite has changed. Start from it instead.
              if [ "$status" != 2 ]; then exit "$status"; fi
            fi
            rm -rf runs/last
            mv runs/nightly runs/last
          fi
          rm -rf runs/nightly
          flags=(--mode hunt --confirm 5 --shrink)
          if [ -d runs/last ]; then flags+=(--after runs/last); fi
          if [ -d corpus ]; then flags+=(--corpus corpus); fi
          breakline run campaign.toml "${flags[@]}" --out runs/nightly

      - name: Encrypt the run
        id: encrypt
        if: always() && steps.restore.outcome == 'success'
        env:
          KEY: ${{ secrets.BREAKLINE_CACHE_KEY || 'no secret' }}
        run: |
          if [ "$KEY" = "no secret" ] && [ "$SHOW_EXPLOITS" != true ]; then
            echo "::error::Set the secret BREAKLINE_CACHE_KEY, or each night forgets the last."
            exit 1
          fi
          tar -cf runs.tar runs
          gpg --batch --quiet --passphrase-fd 0 --output runs.tar.gpg -c runs.tar <<< "$KEY"

      - name: Keep it for tomorrow
        if: always() && steps.encrypt.outcome == 'success'
        uses: actions/cache/save@v6
        with:
          path: runs.tar.gpg
          key: breakline-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Write the summary and the page
        if: always()
        run: |
          summary=/dev/null
          if [ "$SHOW_EXPLOITS" = true ]; then summary=$GITHUB_STEP_SUMMARY; fi
          breakline report runs/nightly --markdown --html runs/nightly/report.html \
            --sarif runs/nightly/findings.sarif >> "$summary"

      - name: Gate, and fail on any break
        if: always()
        run: |
          status=0
          breakline gate runs/nightly --markdown > verdict.md || status=$?
          if [ "$SHOW_EXPLOITS" != true ]; then # its reasons name the goals that broke
            verdicts=("passed" "failed" "could not read the run" "is inconclusive")
            echo "The gate ${verdicts[status]}." > verdict.md
          fi
          tee -a "$GITHUB_STEP_SUMMARY" < verdict.md
          exit "$status"

      - name: Attack the fixes of promoted findings
        if: ${{ !cancelled() }}
        timeout-minutes: 25
        run: |
          [ "$SHOW_EXPLOITS" = true ] || exec > /dev/null 2>&1
          if [ -d corpus ]; then
            breakline replay corpus campaign.toml --search 20 --out runs/fixes
          fi

      # Only people with write access see these alerts, in a public repository too. The
      # upload-sarif action is not used, since it would log the line of each goal that broke.
      - name: Hand the findings to code scanning
        if: always() && hashFiles('runs/nightly/findings.sarif') != ''
        continue-on-error: true # a private repository may not have code scanning
        env:
          TOKEN: ${{ github.token }}
        run: |
          sarif=$(gzip -c runs/nightly/findings.sarif | base64 -w0)
          curl --fail --silent --show-error --output /dev/null --json @- \
            --header "Authorization: Bearer $TOKEN" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/code-scanning/sarifs" \
            <<< "{\"commit_sha\": \"$GITHUB_SHA\", \"ref\": \"$GITHUB_REF\", \"sarif\": \"$sarif\"}"

      - name: Upload the run and its page
        if: always() && env.SHOW_EXPLOITS == 'true'
        uses: actions/upload-artifact@v7
        with:
          name: breakline-nightly-${{ github.run_attempt }}
          path: |
            runs/nightly
            runs/fixes
