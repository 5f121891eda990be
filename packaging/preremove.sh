#!/bin/sh
# The archive, its key and its owner stay, even on a purge: they are the backup.
set -e

# For a removal, as opposed to an upgrade, dpkg says "remove" and rpm "0".
case $1 in remove | 0)
	if [ -d /run/systemd/system ]; then
		systemctl disable --now tfblackbox.service tfblackbox-verify.timer || true
	fi
	;;
esac
