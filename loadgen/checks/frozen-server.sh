#!/usr/bin/env bash
# Freezes the server for 1 s of a 10 s open-loop run. A tenth of the requests are planned during
# the freeze and wait from 0 to 1 s, so a generator that hides nothing reads p99 as 0.9 s.
source "$(dirname "$0")/common.sh"
start_server

loadgen run --url "$url" --sale drop --rate 5000 --duration 10s --cores 1 --json >"$work/report" &
generator=$!
sleep 4
kill -STOP "$server"
sleep 1
kill -CONT "$server"
wait "$generator"

p99=$(figure p99 <"$work/report")
echo "p99 $p99 ms (expected: 850 to 1000)"
awk -v p99="$p99" 'BEGIN { exit !(p99 >= 850 && p99 <= 1000) }'
