#!/bin/sh
# Stops the streams when the package is removed, and not when it is upgraded. dpkg then says "remove", and rpm "0".
set -e
case $1 in
remove | 0)
  if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
    systemctl stop 'kmend@*.service' || true
  fi
  ;;
esac
