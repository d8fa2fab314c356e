#!/usr/bin/env bash
# Usage: through-nginx.sh BINARIES [SHOPPERS]
# Sends SHOPPERS purchases for 10,000 units through deploy/nginx.conf, on 2,000 connections, while
# 64 more poll the status with a new query string each time. Every purchase must be answered with
# no 502, and at most about one poll a second may reach the server.
source "$(dirname "$0")/beside.sh"
shoppers=${2:-1000000}
sed -i -E "0,/^listen = .*/s||listen = \"unix:$work/http.sock\"|" "$work/doorbuster.toml"
serve

port=$(free_port)
temporary=$(printf "%s_temp_path $work/temporary; " client_body proxy fastcgi uwsgi scgi)
sed -E -e "s|unix:/run/doorbuster/http.sock|$url|; s|listen 80 |listen 127.0.0.1:$port |" \
    -e "s#/run/|/var/(log|lib)/nginx/#$work/#; s|^http \{|& $temporary|" \
    "$repository/deploy/nginx.conf" >"$work/nginx.conf"
nginx -c "$work/nginx.conf" -e stderr -g 'daemon off;' &
neighbour=$!
front=http://127.0.0.1:$port
wait_for curl -sf --noproxy '*' "$front/healthz"

cat >"$work/poll.lua" <<'LUA'
local count = 0
function request()
    count = count + 1
    return wrk.format("GET", "/v1/sales/drop?n=" .. count)
end
function delay() return 20 end
LUA
reads_before=$(metric 'requests_total{outcome="ok"}')
started=$SECONDS
wrk -t 1 -c 64 -d 10m -s "$work/poll.lua" "$front" >/dev/null &
poller=$!
loadgen run --url "$front" --sale drop --no-preflight --requests "$shoppers" --connections 2000 \
    --timeout 30s --json >"$work/report" || true
stop TERM "$poller"
seconds=$((SECONDS - started + 1))
reached=$(($(metric 'requests_total{outcome="ok"}') - reads_before))
# Stopping nginx writes out the rest of its log.
stop QUIT "$neighbour"
neighbour=

answered=$(figure answered <"$work/report")
sold=$(metric 'requests_total{outcome="created"}')
polls=$(grep -c ' GET "/v1/sales/drop" 200 ' "$work/doorbuster.log" || true)
# The config turns a 502 into a 503, and may hide one behind a retry, so count what nginx met.
bad_gateways=$(grep -Ec 'upstream="[^"]*50[24]' "$work/doorbuster.log" || true)
failures=$(grep -Ec '" 5[0-9][0-9] ' "$work/doorbuster.log" || true)
echo "$answered of $shoppers purchases answered, $(figure rate <"$work/report") a second, $sold sold"
echo "502 or 504 from the server: $bad_gateways; 5xx to clients: $failures (expected: 0 and 0)"
echo "$reached of $polls polls reached the server in $seconds s (expected: at most $((seconds + 1)))"
((answered == shoppers && sold == (shoppers < 10000 ? shoppers : 10000)))
((bad_gateways == 0 && failures == 0 && polls > 10 * reached && reached <= seconds + 1))
