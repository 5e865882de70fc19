name: Diff Deputy
description: Reviews the pull request, and posts a few checked comments
inputs:
  token:
    description: A token that may write to pull requests and statuses
    default: ${{ github.token }}
  config:
    description: The operator's settings, as TOML. Without them, ANTHROPIC_API_KEY or OPENAI_API_KEY in `env` is enough
    default: ""
  fail-on:
    description: Fail the step for a finding this severe or worse (critical, high, medium or low)
    default: ""
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "digest=$(find Cargo.* crates migrations -type f -print0 | sort -z | xargs -0 cat | shasum | cut -c1-20)" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/deputy
        key: deputy-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    # Outside the checkout, whose Cargo settings the author controls.
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        rustup toolchain install 1.95 --profile minimal
        cargo +1.95 install --locked --path crates/cli --root "$RUNNER_TEMP/deputy"
    - shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        SETTINGS: ${{ inputs.config }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        "$RUNNER_TEMP/deputy/bin/deputy" review --post --format markdown --config <(printf '%s' "$SETTINGS") \
          ${FAIL_ON:+--fail-on "$FAIL_ON"} >>"$GITHUB_STEP_SUMMARY"
