name: Flakehouse
description: Uploads test reports to a Flakehouse server, gates the build by their history, and writes the job summary

inputs:
  reports:
    description: Report files, folders or globs, one a line
    required: true
  exit-code:
    description: The test runner's exit status
    required: true
  server:
    description: The server's address
    required: true
  token:
    description: An uploader's token. Without one, as in a fork's pull request, the runner's exit status decides
  project:
    description: The project
    default: default
  environment:
    description: What tells matrix jobs apart, such as linux-py3.13
  excuse:
    description: Whose failures pass, of flake and already_broken
    default: flake
  fail-on-new-flake:
    description: Whether a new test that passes only on a retry blocks
    default: "false"
  release:
    description: The address of the folder with a release's archives. The default is the release of this action's version

runs:
  using: composite
  steps:
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action.sh"
      env:
        REPORTS: ${{ inputs.reports }}
        EXIT_CODE: ${{ inputs.exit-code }}
        EXCUSE: ${{ inputs.excuse }}
        FAIL_ON_NEW_FLAKE: ${{ inputs.fail-on-new-flake }}
        RELEASE: ${{ inputs.release }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        FLAKEHOUSE_SERVER: ${{ inputs.server }}
        FLAKEHOUSE_TOKEN: ${{ inputs.token }}
        FLAKEHOUSE_PROJECT: ${{ inputs.project }}
        FLAKEHOUSE_ENVIRONMENT: ${{ inputs.environment }}
