name: testledger
description: Adds test results to a shared history, applies the gate, and writes the summary, the comment and the site.
inputs:
  role:
    description: >-
      `whole` does everything in one job. `part` only hands its results to a later job, whose role is `verdict`.
      `site` only builds the site.
    default: whole
  results:
    description: Result files, folders or globs, one on each line.
    default: results
  run:
    description: The command that runs the tests, for bash. Without it, an earlier step has run them.
  kind:
    description: A label such as unit or e2e.
  environment:
    description: Where the tests ran. Give each job of a matrix its own.
  shard:
    description: This job's share of its kind and environment.
  remote:
    description: Where the history is kept.
    default: git+origin#test-history
  args:
    description: >-
      More flags for `build`, such as --only-new, separated by spaces. In a part they are for `add` or `run`.
      Put what applies to both, such as masking, in testledger.toml or the file that TESTLEDGER_CONFIG names.
  site:
    description: Whether to build the site and keep it as an artifact.
    default: ${{ github.event_name != 'pull_request' }}
  comment:
    description: Whether to comment on the pull request. By default the jobs of a matrix do not.
    default: ${{ strategy.job-total <= 1 }}
  notify-urls:
    description: Apprise URLs to tell when a tracked branch breaks or recovers. Pass them from a secret.
  token:
    description: The token that comments.
    default: ${{ github.token }}
outputs:
  site:
    description: The site's folder, if it was built.
    value: ${{ steps.build.outputs.site }}
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      id: python
      with:
        python-version: "3.15"
        update-environment: false # The project's own tests keep their Python.
    - name: Install testledger
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/steps.sh" install
      env:
        BASE_PYTHON: ${{ steps.python.outputs.python-path }}
    # A step of its own, so that the tests get neither the token nor the URLs.
    - name: Collect the results
      id: collect
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/steps.sh" collect
      env:
        INPUT_ROLE: ${{ inputs.role }}
        INPUT_RESULTS: ${{ inputs.results }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_KIND: ${{ inputs.kind }}
        INPUT_ENVIRONMENT: ${{ inputs.environment }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_ARGS: ${{ inputs.args }}
        JOB_INDEX: ${{ strategy.job-index }}
    - uses: actions/upload-artifact@v7
      if: inputs.role == 'part'
      with:
        name: testledger-part-${{ steps.collect.outputs.name }}
        path: ${{ steps.collect.outputs.archive }}
        overwrite: true # A job that is run again replaces its part.
    - uses: actions/download-artifact@v8
      if: inputs.role == 'verdict'
      with:
        pattern: testledger-part-*
        path: ${{ steps.collect.outputs.archive }}
        merge-multiple: true
    - name: Keep the site's pages between builds
      uses: actions/cache@v6
      if: inputs.role == 'site'
      with:
        path: ${{ runner.temp }}/testledger-site
        key: testledger-site-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: testledger-site-
    - name: Save, gate and report
      id: build
      if: inputs.role != 'part'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/steps.sh" build
      env:
        COLLECTED: ${{ steps.collect.outputs.archive }}
        INPUT_ROLE: ${{ inputs.role }}
        INPUT_RESULTS: ${{ inputs.results }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_KIND: ${{ inputs.kind }}
        INPUT_ENVIRONMENT: ${{ inputs.environment }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_REMOTE: ${{ inputs.remote }}
        INPUT_SITE: ${{ inputs.site }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_NOTIFY_URLS: ${{ inputs.notify-urls }}
        GITHUB_TOKEN: ${{ inputs.token }}
    - uses: actions/upload-artifact@v7
      if: ${{ !cancelled() && inputs.role != 'site' && steps.build.outputs.site }}
      with:
        name: test-site-${{ steps.collect.outputs.name }}
        path: ${{ steps.build.outputs.site }}
        overwrite: true
