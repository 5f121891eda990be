#!/bin/sh
# Runs after each install and upgrade. It starts nothing that was not running.
set -e

getent passwd tfblackbox >/dev/null ||
	useradd --system --user-group --no-create-home --home-dir /var/lib/tfblackbox --shell /usr/sbin/nologin tfblackbox

# An archive whose key is missing needs that key back, not a new one.
key=/etc/tfblackbox/key
if [ ! -e "$key" ] && [ ! -e /var/lib/tfblackbox/archive.db ]; then
	(umask 077 && head -c 32 /dev/urandom | base64 >"$key.new")
	sync "$key.new"
	mv "$key.new" "$key"
fi

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart tfblackbox.service || true
fi
