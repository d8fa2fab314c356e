#!/usr/bin/env bash
# Usage: sink-catch-up.sh BINARIES [ORDERS]
# Sells ORDERS units with no sink, then times each sink from an empty database until it has them
# all. The databases run with their default settings. Each must take 30,000 orders a second.
source "$(dirname "$0")/beside.sh"
orders=${2:-1000000}

sed -i "s/^stock = .*/stock = $orders/" "$work/doorbuster.toml"
cp "$work/doorbuster.toml" "$work/without-sink.toml"
serve
loadgen run --url "$url" --sale drop --requests "$orders" --pipeline 16 --timeout 60s >/dev/null
stop TERM "$server"

start_postgres() {
    local programs as_owner=()
    programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
    mkdir "$work/postgres"
    if ((EUID == 0)); then
        chown postgres "$work/postgres"
        as_owner=(setpriv --reuid postgres --regid postgres --clear-groups)
    fi
    "${as_owner[@]}" "$programs/initdb" -D "$work/postgres" -U postgres -A trust -E UTF8 >/dev/null
    "${as_owner[@]}" "$programs/postgres" -D "$work/postgres" -h 127.0.0.1 -p "$port" -k '' 2>"$work/log" &
    neighbour=$!
    sink=postgres://postgres@127.0.0.1:$port/postgres
    query=(psql "$sink" -Atc)
}

start_mariadb() {
    local options=(--no-defaults --datadir="$work/mariadb" --user="$(id -un)")
    mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal >/dev/null
    mariadbd "${options[@]}" --bind-address=127.0.0.1 --port="$port" --socket=socket 2>"$work/log" &
    neighbour=$!
    sink=mysql://root@127.0.0.1:$port/test
    query=(mariadb --no-defaults -h 127.0.0.1 -P "$port" -u root test -Ne)
}

is_caught_up() {
    [ "$(metric sink_lag_events)" = 0 ]
}

cd "$work"
missed=0
for database in postgres mariadb; do
    port=$(free_port)
    "start_$database"
    wait_for "${query[@]}" 'SELECT 1'
    printf '[[sink]]\nurl = "%s"\n' "$sink" | cat without-sink.toml - >doorbuster.toml
    serve
    started=$(date +%s%3N)
    wait_for is_caught_up
    ms=$(($(date +%s%3N) - started))
    rows=$("${query[@]}" 'SELECT count(*) FROM doorbuster_orders')
    rate=$((rows * 1000 / ms))
    echo "$database: $rows of $orders orders in $ms ms, $rate a second (expected: 30000 or more)"
    ((rows == orders && rate >= 30000)) || missed=1
    stop TERM "$server"
    stop TERM "$neighbour"
    server='' neighbour=''
done
exit "$missed"
