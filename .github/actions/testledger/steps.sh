#!/usr/bin/env bash
# The steps of action.yml. Inputs arrive in variables, so the shell never reads one as code, except for `run`.
set -eo pipefail

venv="$RUNNER_TEMP/testledger-venv"
site="$RUNNER_TEMP/testledger-site"
if [ "$RUNNER_OS" = Windows ]; then python="$venv/Scripts/python"; else python="$venv/bin/python"; fi

results=()
while read -r line; do
  if [ -n "$line" ]; then results+=("$line"); fi
done <<< "$INPUT_RESULTS"
read -r -a args <<< "${INPUT_ARGS//$'\n'/ }"

labels=()
if [ -n "$INPUT_KIND" ]; then labels+=(--kind "$INPUT_KIND"); fi
if [ -n "$INPUT_ENVIRONMENT" ]; then labels+=(--environment "$INPUT_ENVIRONMENT"); fi
# The id leaves out the attempt, so that one shard can be run again alone.
if [ -n "$INPUT_SHARD" ]; then labels+=(--run-id "$GITHUB_RUN_ID" --shard "$INPUT_SHARD"); fi

testledger() {
  "$python" -P -m testledger "$@"
}

install() {
  if "$python" -P -c "import testledger" 2> /dev/null; then return; fi
  "$BASE_PYTHON" -m venv "$venv"
  cd "$GITHUB_ACTION_PATH/../../.."
  "$python" -m pip install --quiet ".[cloud,notify]"
}

collect() {
  case "$INPUT_ROLE" in
    whole | part | verdict | site) ;;
    *) echo "::error::The input role must be whole, part, verdict or site." && exit 2 ;;
  esac
  # A new folder, so that nothing is left from an earlier job on this machine.
  archive="$RUNNER_TEMP/testledger-archive-$$-$RANDOM"
  digest=$(printf '%s\n' "$JOB_INDEX" "${labels[@]}" "${results[@]}" "$INPUT_RUN" | cksum)
  printf '%s\n' "archive=$archive" "name=$GITHUB_JOB-${digest%% *}" >> "$GITHUB_OUTPUT"

  flags=(--archive "$archive" "${labels[@]}")
  if [ "$INPUT_ROLE" = part ]; then flags+=("${args[@]}"); fi
  # The workflow gets one summary, from the job that gates.
  export GITHUB_STEP_SUMMARY=
  if [ -n "$INPUT_RUN" ]; then
    testledger run --exit-zero "${flags[@]}" "${results[@]/#/--results=}" -- "$BASH" -eo pipefail -c "$INPUT_RUN"
  elif [ "$INPUT_ROLE" = part ]; then
    testledger add "${flags[@]}" -- "${results[@]}"
  fi
}

build() {
  flags=(--archive "$COLLECTED" --remote "$INPUT_REMOTE" --out "$site")
  if [ "$INPUT_ROLE" != site ]; then
    flags+=(--check "${labels[@]}")
    if [ "$INPUT_SITE" != true ]; then flags+=(--no-site); fi
    if [ "$INPUT_COMMENT" = true ]; then flags+=(--comment); fi
    if [ -n "$INPUT_NOTIFY_URLS" ]; then
      export TESTLEDGER_NOTIFY_URLS="$INPUT_NOTIFY_URLS"
      flags+=(--notify)
    fi
  fi
  if [ "$INPUT_ROLE" != whole ] || [ -n "$INPUT_RUN" ]; then results=(); fi
  status=0
  testledger build "${flags[@]}" "${args[@]}" -- "${results[@]}" || status=$?
  if [ -f "$site/index.html" ]; then echo "site=$site" >> "$GITHUB_OUTPUT"; fi
  exit "$status"
}

case "$1" in
  install) install ;;
  collect) collect ;;
  build) build ;;
esac
