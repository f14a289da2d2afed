#!/bin/sh
set -e
if [ "$1" = abort-install ] && [ -e /etc/hostlease/agent.yaml.enrolled ]; then
	mv /etc/hostlease/agent.yaml.enrolled /etc/hostlease/agent.yaml
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
fi
