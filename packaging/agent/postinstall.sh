#!/bin/sh
set -e
if [ -e /etc/hostlease/agent.yaml.enrolled ]; then
	mv /etc/hostlease/agent.yaml.enrolled /etc/hostlease/agent.yaml
fi
# rpm set the enrolled config aside when the package was last removed.
if [ -e /etc/hostlease/agent.yaml.rpmsave ] && ! grep -qs '^[[:space:]]*[^#[:space:]]' /etc/hostlease/agent.yaml; then
	mv /etc/hostlease/agent.yaml.rpmsave /etc/hostlease/agent.yaml
fi
command -v systemctl >/dev/null || exit 0

# An upgrade leaves a stopped or disabled agent as it is. dpkg's arguments do not
# tell one from an install after a removal, so a file does.
action=try-restart
if [ ! -e /var/lib/hostlease/.installed ]; then
	action=restart
	systemctl enable hostlease-agent.service
	mkdir -p -m 700 /var/lib/hostlease
	: >/var/lib/hostlease/.installed
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl "$action" hostlease-agent.service || echo "hostlease-agent did not start; run 'hostlease-agent doctor'" >&2
fi
