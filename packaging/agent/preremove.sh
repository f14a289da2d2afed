#!/bin/sh
# The journal and the credentials stay, so that a later install carries on.
set -e
case "$1" in 0 | remove) ;; *) exit 0 ;; esac
rm -f /var/lib/hostlease/.installed
command -v systemctl >/dev/null || exit 0
systemctl disable hostlease-agent.service
if [ -d /run/systemd/system ]; then
	systemctl stop hostlease-agent.service
fi
