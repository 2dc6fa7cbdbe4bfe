#!/usr/bin/env bash
# Runs one kmend rewrite on each broker in turn, then scans them all and joins the receipts.
#
#   roll-cluster.sh stopped|live SITE_FILE BROKER... -- SELECTION...
#
# SITE_FILE says how to reach your brokers: copy roll-cluster.site.sh. SELECTION is flags that both scan and
# rewrite take. Receipts are collected in ./receipts. Exit 0 means that every replica is clean; after any other,
# settle what was reported and run the same command again. The script ends at the first failure, after it has
# started a broker that it had stopped, unless that broker's files are not whole.
# With ZooKeeper, export KMEND_RECEIPT_KEY, which it hands on to the brokers.
set -euo pipefail

say() { printf 'roll-cluster: %s\n' "$*" >&2; }

usage() {
  say "usage: ${0##*/} stopped|live SITE_FILE BROKER... -- SELECTION..."
  exit 2
}

[ $# -ge 2 ] || usage
mode=$1 site=$2
shift 2
brokers=()
while [ $# -gt 0 ] && [ "$1" != -- ]; do
  brokers+=("$1")
  shift
done
[[ $mode =~ ^(stopped|live)$ && ${#brokers[@]} -gt 0 && $# -gt 1 ]] || usage
shift
selection=(--missing-ok "$@") # not every broker holds every topic

rewrite_flags=() receipts_flags=() sync_timeout=1800 remote_dir=/tmp
# shellcheck source=examples/roll-cluster.site.sh
source <(tr -d '\r' <"$site")
for hook in on broker_config kafka_topics stop_broker start_broker; do
  declare -F "$hook" >/dev/null || { say "$site does not define $hook; see roll-cluster.site.sh"; exit 2; }
done

# A broker is stopped only while every other copy of its partitions is whole.
await_sync() {
  local behind deadline=$((SECONDS + sync_timeout))
  until behind=$(kafka_topics --describe --under-replicated-partitions) && [ -z "$behind" ]; do
    if [ "$SECONDS" -ge "$deadline" ]; then
      say "the replicas are not known to be in sync after $sync_timeout s: $behind"
      exit 1
    fi
    sleep 2
  done
}

kmend_on() {
  local broker=$1 command=$2
  shift 2
  on "$broker" ${KMEND_RECEIPT_KEY:+env "KMEND_RECEIPT_KEY=$KMEND_RECEIPT_KEY"} kmend "$command" --broker-config "$(broker_config "$broker")" "${selection[@]}" "$@"
}

verify() { on "$1" kmend verify --broker-config "$(broker_config "$1")"; }

receipts=() run=$$-$RANDOM
remote_receipt() { printf '%s\n' "$remote_dir/kmend-receipt-$run-$1-${2//[^[:alnum:]._-]/_}.json"; }

# fetch_receipt COMMAND BROKER [SUFFIX]
fetch_receipt() {
  local file=receipts/${2//[^[:alnum:]._-]/_}${3-}.json
  mkdir -p receipts
  on "$2" cat "$(remote_receipt "$1" "$2")" >"$file"
  on "$2" rm "$(remote_receipt "$1" "$2")"
  receipts+=("$file")
}

# Only the rewrites' receipts show whether all brokers made their pseudonyms with one key.
has_ids=
for word in "${selection[@]}"; do
  [[ $word != --id-file && $word != --id-file=* ]] || has_ids=yes
done

rewrite() {
  kmend_on "$1" rewrite "${@:2}" "${rewrite_flags[@]}" ${has_ids:+--receipt "$(remote_receipt rewrite "$1")"}
}

rewrite_stopped() {
  local status=0
  say "stopping broker $1"
  stop_broker "$1"
  rewrite "$1" || status=$?
  # The broker comes back even after a failure, unless its writes cannot be finished.
  if [ "$status" != 0 ] && ! on "$1" kmend recover --broker-config "$(broker_config "$1")"; then
    say "broker $1 stays stopped, as kmend recover has failed on it"
    exit "$status"
  fi
  if [ "$status" = 0 ] && ! verify "$1"; then
    say "broker $1 stays stopped, as kmend verify has failed on it"
    exit 4
  fi
  start_broker "$1"
  [ "$status" = 0 ] || { say "the rewrite on broker $1 ended with exit $status; the broker has been started again"; exit "$status"; }
  await_sync
}

# No broker is stopped for a rewrite or a verify that could not pass on all of them.
if [ "$mode" = stopped ]; then
  for broker in "${brokers[@]}"; do
    say "trying broker $broker"
    { kmend_on "$broker" rewrite --dry-run --summary "${rewrite_flags[@]}" && verify "$broker"; } || {
      status=$?
      say "the trial on broker $broker ended with exit $status; no broker has been stopped"
      exit "$status"
    }
  done
fi

await_sync
for broker in "${brokers[@]}"; do
  say "rewriting broker $broker"
  if [ "$mode" = stopped ]; then
    rewrite_stopped "$broker"
  else
    rewrite "$broker" --live
    verify "$broker"
  fi
  [ -z "$has_ids" ] || fetch_receipt rewrite "$broker" ".rewrite-$run"
done

# A replica may have copied old records after its own turn, so only this round counts.
for broker in "${brokers[@]}"; do
  say "scanning broker $broker"
  status=0
  kmend_on "$broker" scan --receipt "$(remote_receipt scan "$broker")" || status=$?
  [[ $status =~ ^[034]$ ]] || exit "$status" # with 3 and 4, the receipt says what is wrong
  fetch_receipt scan "$broker"
done
kmend receipts "${receipts_flags[@]}" "${receipts[@]}"
