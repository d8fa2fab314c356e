#!/usr/bin/env bash
# Usage: install.sh [OPTIONS FOR cargo install, such as --debug]
# Installs both binaries from the last commit, once from `cargo package` output and once from git,
# and has each pair rehearse a sale in an empty folder. The builds share CARGO_TARGET_DIR.
set -euo pipefail

repository=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$work/target}

git clone --quiet "$repository" "$work/clone"
cd "$work/clone"
rm -f "$CARGO_TARGET_DIR"/package/doorbuster-*.crate
cargo package --workspace --no-verify --locked
cd "$work"
for crate in "$CARGO_TARGET_DIR"/package/doorbuster-*.crate; do
    # With today's dates, or cargo would take an earlier run's build for this one's.
    tar --touch -xzf "$crate"
done

server=$(realpath doorbuster-[0-9]*)
cargo install "$@" --root package --locked --path "$server"
# The load generator asks the registry for the server's crate, and gets the one just packaged.
cargo install "$@" --root package --path doorbuster-loadgen-* \
    --config "patch.crates-io.doorbuster.path='$server'"
cargo install "$@" --root git --locked --git "file://$work/clone" doorbuster doorbuster-loadgen
rm -rf clone doorbuster-*

for source in package git; do
    mkdir "$work/$source/shop"
    (
        cd "$work/$source/shop"
        PATH=$work/$source/bin:$PATH
        doorbuster init
        doorbuster check
        doorbuster-loadgen rehearse --shoppers 1000 --require-sell-out
    )
    echo "installed from $source: both binaries sell"
done
