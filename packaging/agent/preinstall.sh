#!/bin/sh
# dpkg would stop to ask about an enrolled config that it finds at the first install.
set -e
if [ "$1" = install ] && [ -z "$2" ] && [ -e /etc/hostlease/agent.yaml ]; then
	mv /etc/hostlease/agent.yaml /etc/hostlease/agent.yaml.enrolled
fi
