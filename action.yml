name: Flakehouse
description: Uploads test reports to a Flakehouse server, gates the build by their history, and writes the job summary

inputs:
  reports:
    description: Report files, folders or globs, one a line
    required: true
  exit-code:
    description: The test runner's exit status
    required: true
  runner-output:
    description: A file with what the test runner printed, which shows failures that its report leaves out, such as of coverage
  server:
    description: The server's address
    required: true
  token:
    description: An uploader's token. Without one, as in a fork's pull request, the runner's exit status decides
  project:
    description: The project
    default: default
  environment:
    description: What tells matrix jobs apart, such as linux-py3.13. The default is the matrix's values, less those that number shards
  excuse:
    description: Whose failures pass, of flake and already_broken. The second holds only on side branches
    default: flake
  fail-on-new-flake:
    description: Whether a test that passes only on a retry, and is no known flake, blocks
    default: "false"
  comment:
    description: "Whether to keep one comment on the pull request up to date. The job needs the permission pull-requests: write"
    default: "true"
  github-token:
    description: The token that comments
    default: ${{ github.token }}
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
        TEST_OUTPUT: ${{ inputs.runner-output }}
        EXCUSE: ${{ inputs.excuse }}
        FAIL_ON_NEW_FLAKE: ${{ inputs.fail-on-new-flake }}
        COMMENT: ${{ inputs.comment }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        RELEASE: ${{ inputs.release }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        FLAKEHOUSE_SERVER: ${{ inputs.server }}
        FLAKEHOUSE_TOKEN: ${{ inputs.token }}
        FLAKEHOUSE_PROJECT: ${{ inputs.project }}
        FLAKEHOUSE_ENVIRONMENT: ${{ inputs.environment }}
        FLAKEHOUSE_MATRIX: ${{ toJSON(matrix) }}
