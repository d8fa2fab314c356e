#!/usr/bin/env bash
# Compares closed-loop rates with wrk's in five interleaved rounds: one thread on core 1, 256
# connections, and a sold-out sale, so that both get the same replies. PIPELINE sets the depth.
source "$(dirname "$0")/common.sh"
start_server
pipeline=${PIPELINE:-1}
run=(run --url "$url" --sale drop --connections 256 --cores 1 --pipeline "$pipeline")

loadgen "${run[@]}" --requests 20000 >/dev/null 2>&1
# Few, because LuaJIT loads strings this much alike in quadratic time. A refusal leaves nothing
# behind in the server, so it cannot tell that they come round again.
loadgen "${run[@]}" --requests 4096 --write-requests "$work/requests" 2>/dev/null

for round in 1 2 3 4 5; do
    theirs=$(timeout 30 taskset -c 1 wrk -t1 -c256 -d3s -s "$checks/replay.lua" "$url" -- "$work/requests" "$pipeline" |
        awk '/^Requests\/sec/ { print $2 }')
    ours=$(loadgen "${run[@]}" --duration 3s --json 2>/dev/null | figure rate)
    awk -v round="$round" -v ours="$ours" -v theirs="$theirs" 'BEGIN {
        printf "round %d: wrk %.0f/s, doorbuster-loadgen %.0f/s, ratio %.3f\n", round, theirs, ours, ours / theirs
    }'
done | tee "$work/rounds"

median=$(awk '{ print $NF }' "$work/rounds" | sort -n | sed -n 3p)
echo "median ratio $median (expected: at least 0.9)"
awk -v median="$median" 'BEGIN { exit !(median >= 0.9) }'
