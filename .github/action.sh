#!/usr/bin/env bash
# The one step of action.yml: installs flakehouse-ci, uploads and gates.
set -euo pipefail

[[ $EXIT_CODE =~ ^-?[0-9]+$ ]] || { echo "::error::exit-code must be the test runner's exit status" && exit 2; }

# With no history to ask, the build is as red or green as it would be without Flakehouse.
runner_decides() {
    echo "::warning::$1, so the test runner's exit status decides"
    exit $((EXIT_CODE != 0))
}
[ -n "$FLAKEHOUSE_TOKEN" ] || runner_decides "There is no Flakehouse token"

case "$RUNNER_OS-$RUNNER_ARCH" in
Linux-X64) target=x86_64-unknown-linux-gnu ;;
Linux-ARM64) target=aarch64-unknown-linux-gnu ;;
macOS-X64) target=x86_64-apple-darwin ;;
macOS-ARM64) target=aarch64-apple-darwin ;;
Windows-X64) target=x86_64-pc-windows-msvc ;;
*) runner_decides "flakehouse-ci has no release for $RUNNER_OS on $RUNNER_ARCH" ;;
esac
version=$(sed -n 's/^version = "\(.*\)".*/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
release=${RELEASE:-$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version}
folder=$RUNNER_TEMP/flakehouse-ci
mkdir -p "$folder"
archive=flakehouse-ci-$target.tar.gz
checker=(sha256sum)
[ "$RUNNER_OS" != macOS ] || checker=(shasum -a 256)
(
    cd "$folder" &&
        curl -fsSL --retry 3 --connect-timeout 15 --max-time 120 -O "$release/$archive" -O "$release/SHA256SUMS" &&
        grep -F " $archive" SHA256SUMS | "${checker[@]}" -c - >/dev/null &&
        tar -xzf "$archive" && ./flakehouse-ci --version
) || runner_decides "flakehouse-ci could not be downloaded, checked and started"
echo "$folder" >>"$GITHUB_PATH"

reports=()
while read -r line; do
    [ -z "$line" ] || reports+=("$line")
done <<<"${REPORTS?}"
rules=(--exit-code "$EXIT_CODE" --excuse "$EXCUSE")
[ -z "${TEST_OUTPUT:-}" ] || rules+=(--runner-output "$TEST_OUTPUT")
[ "$FAIL_ON_NEW_FLAKE" != true ] || rules+=(--fail-on-new-flake)
[ "${COMMENT:-true}" != true ] || rules+=(--comment)

"$folder/flakehouse-ci" ingest -- "${reports[@]}" || echo "::warning::The reports were not uploaded"
status=0
"$folder/flakehouse-ci" gate "${rules[@]}" --markdown "$GITHUB_STEP_SUMMARY" -- "${reports[@]}" || status=$?
[ "$status" != 4 ] || runner_decides "The Flakehouse server does not answer"
exit "$status"
