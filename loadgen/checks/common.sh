# Sourced by the checks: a throwaway config, and a server on core 0 that is stopped on exit.
# BIN names the folder with both binaries.
set -euo pipefail

checks=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
BIN=${BIN:-$checks/../../target/release}
work=$(mktemp -d)
server=
trap '[ -z "$server" ] || { kill -KILL "$server"; wait "$server" || true; } 2>/dev/null; rm -rf "$work"' EXIT

cat >"$work/doorbuster.toml" <<TOML
listen = "127.0.0.1:0"

[admin]
listen = "127.0.0.1:0"
token = "$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')"

[auth]
secrets = ["$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')"]

[[sale]]
id = "drop"
starts_at = "2020-01-01T00:00:00Z"
ends_at = "2100-01-01T00:00:00Z"

[[sale.item]]
sku = "shoe"
stock = 10000
TOML

start_server() {
    mkfifo "$work/stdout"
    taskset -c 0 "$BIN/doorbuster" --config "$work/doorbuster.toml" serve >"$work/stdout" &
    server=$!
    exec 3<"$work/stdout"
    read -r -t 30 _ _ url <&3
}

loadgen() {
    "$BIN/doorbuster-loadgen" --config "$work/doorbuster.toml" "$@"
}

# Prints the first value of a key in the JSON report on stdin.
figure() {
    awk -v key="\"$1\":" '$1 == key && !found++ { print $2 + 0 }'
}
