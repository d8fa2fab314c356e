# Sourced by the checks that run another program beside the server. $1 holds both binaries.
BIN=$(realpath "${1:?name the folder that holds doorbuster and doorbuster-loadgen}")
repository=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
source "$repository/loadgen/checks/common.sh"
PATH=$PATH:/usr/sbin
# Under root, nginx and PostgreSQL work as other users.
chmod 755 "$work"

neighbour=
stop() {
    [ -z "$2" ] || { kill "-$1" "$2" && wait "$2"; } 2>/dev/null || true
}
trap 'stop KILL "$server"; stop TERM "$neighbour"; rm -rf "$work"' EXIT

serve() {
    rm -f "$work/stdout"
    start_server
    read -r _ _ admin_url <&3
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

wait_for() {
    local deadline=$((SECONDS + 300))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2; exit 1; }
        sleep 0.1
    done
}

# Prints the first sample whose name and labels start with $1.
metric() {
    local token
    token=$(awk -F'"' '/^token/ { print $2 }' "$work/doorbuster.toml")
    curl -sf --noproxy '*' -H "Authorization: Bearer $token" "$admin_url/metrics" |
        awk -v start="doorbuster_$1" 'index($0, start) == 1 && !found++ { print $NF }'
}
