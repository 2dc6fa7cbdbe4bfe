#!/usr/bin/env bash
# Runs one kmend rewrite on each broker in turn, then scans them all and joins the receipts.
#
#   roll-cluster.sh stopped|live SITE_FILE BROKER... -- SELECTION...
#
# SITE_FILE says how to reach your brokers: copy roll-cluster.site.sh. SELECTION is flags that both scan and
# rewrite take. Receipts are collected in ./receipts. Exit 0 means that every replica is clean; after any other,
# settle what was reported and run the same command again. The script ends at the first failure, after it has
# started a broker that it had stopped. With ZooKeeper, export KMEND_RECEIPT_KEY, which it hands on to the brokers.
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

rewrite_stopped() {
  local status=0
  say "stopping broker $1"
  stop_broker "$1"
  kmend_on "$1" rewrite "${rewrite_flags[@]}" || status=$?
  # The broker comes back even after a failure, unless its writes cannot be finished.
  if [ "$status" != 0 ] && ! on "$1" kmend recover --broker-config "$(broker_config "$1")"; then
    say "broker $1 stays stopped, as kmend recover has failed on it"
    exit "$status"
  fi
  start_broker "$1"
  [ "$status" = 0 ] || { say "the rewrite on broker $1 ended with exit $status; the broker has been started again"; exit "$status"; }
  await_sync
}

await_sync
for broker in "${brokers[@]}"; do
  say "rewriting broker $broker"
  if [ "$mode" = stopped ]; then
    rewrite_stopped "$broker"
  else
    kmend_on "$broker" rewrite --live "${rewrite_flags[@]}"
  fi
done

# A replica may have copied old records after its own turn, so only this round counts.
mkdir -p receipts
receipts=()
for broker in "${brokers[@]}"; do
  say "scanning broker $broker"
  name=${broker//[^[:alnum:]._-]/_}.json
  remote=$remote_dir/kmend-receipt-$$-$RANDOM-$name status=0
  kmend_on "$broker" scan --receipt "$remote" || status=$?
  [[ $status =~ ^[034]$ ]] || exit "$status" # with 3 and 4, the receipt says what is wrong
  on "$broker" cat "$remote" >"receipts/$name"
  on "$broker" rm "$remote"
  receipts+=("receipts/$name")
done
kmend receipts "${receipts_flags[@]}" "${receipts[@]}"
