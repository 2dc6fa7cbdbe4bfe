#!/bin/sh
# Creates the service's user. Starts and restarts nothing. DPKG_ROOT is set when dpkg fills another root than ours.
set -e
if command -v systemd-sysusers >/dev/null; then
  systemd-sysusers ${DPKG_ROOT:+"--root=$DPKG_ROOT"} kmend.conf
fi
if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
