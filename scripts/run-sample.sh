#!/usr/bin/env bash
# Profiles the sample shop under load with the daemon, prints the report, writes a flame graph, and then causes an
# incident and prints its diagnosis.
# On a terminal it then keeps serving the web page until Ctrl-C.
. scripts/common.sh

seconds=${RUN_SECONDS:-30}
out=${RUN_DIR:-build/run}
dotprof=${DOTPROF:-build/dotprof}
export DOTPROF_STATE_DIR=$out/state
children=()

# Newest first, so that the daemon stops before the shop does.
stop_children() {
    for pid in "${children[@]}"; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" || true
    done
    children=()
}

# start NAME COMMAND...
start() {
    : >"$out/$1.log"
    setpriv --pdeathsig TERM "${@:2}" </dev/null >>"$out/$1.log" 2>&1 &
    children=("$!" "${children[@]}")
}

# Prints the first address that the newest child, NAME, logs.
await_address() {
    until grep --max-count=1 --only-matching 'http://[^ ,;]*[0-9]' "$out/$1.log"; do
        kill -0 "${children[0]}" 2>/dev/null || die "the $1 did not start: $(cat "$out/$1.log")"
        sleep 0.1
    done
}

trap stop_children EXIT
trap 'exit 0' INT
rm -rf "$out/state"
mkdir -p "$out"

say "Starting the sample shop, and shoppers"
start shop scripts/dotnet.sh build/shop/shop.dll --urls http://127.0.0.1:0
shop_pid=${children[0]}
shop_url=$(await_address shop)
start load env DOTNET_EnableDiagnostics=0 scripts/dotnet.sh build/shop/shop.dll load "$shop_url" 4 20 leak

types=cpu,alloc,heap,exceptions,locks
if "$dotprof" record "$shop_pid" --types native --duration 100ms >"$out/native.log" 2>&1; then
    types+=,native
else
    say "Leaving out the native profile: $(tail -n 1 "$out/native.log")"
fi

start daemon "$dotprof" daemon "$shop_pid" --types "$types" --window 2s \
    --listen "${LISTEN:-127.0.0.1:0}"
page_url=$(await_address daemon)
say "Profiling it for $seconds s. Watch at $page_url"
sleep "$seconds"
# A slow machine gets longer.
until [[ $("$dotprof" report shop 2>/dev/null) == *Shop.Catalog* ]]; do
    ((SECONDS < seconds + 80)) || die "the shop was not profiled; see the logs in $out"
    sleep 1
done

say "dotprof status"
"$dotprof" status
say "dotprof report shop"
"$dotprof" report shop
if [[ $types == *native ]]; then
    say "dotprof report shop -t native --lines"
    "$dotprof" report shop --types native --lines
fi
"$dotprof" report shop --types "$types" --output "$out/shop.html"

say "An incident: a rush of requests for shipping quotes"
rush_start=$SECONDS
start rush env DOTNET_EnableDiagnostics=0 scripts/dotnet.sh build/shop/shop.dll rush "$shop_url" 20
until [[ $("$dotprof" diagnose shop) == *Shop.Shipping.Quote* ]]; do
    ((SECONDS < rush_start + 90)) || die "the incident was not found; see the logs in $out"
    sleep 1
done
say "dotprof diagnose shop"
"$dotprof" diagnose shop

if [[ -t 0 && -t 1 ]]; then
    say "Still running: open $page_url, or try '$dotprof top shop --state-dir $DOTPROF_STATE_DIR'. Ctrl-C ends it."
    wait "${children[1]}"
fi
