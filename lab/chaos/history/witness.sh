# Notes a step in the host's ledger, with what is on the host at that moment.
here=${0%/*}
root=$here/../root

holds() { if "$@" >/dev/null 2>&1; then printf true; else printf false; fi; }
journalled() { [ -n "$HOSTLEASE_PROVIDER_ID" ] && grep -qF "$HOSTLEASE_PROVIDER_ID" "$here/../state/journal.json"; }
running() { ! flock --nonblock "$here/workload" true; }
files() { [ -e "$root/etc/kubernetes/tenant" ] || [ -e "$root/etc/kubernetes/kubelet.conf" ] || [ -e "$root/var/lib/kubelet/pki" ]; }
spared() { [ -e "$root/srv/data/keep" ] && [ -e "$root/var/lib/kubelet-old/keep" ] && [ -e "$root/etc/keep" ]; }
note() {
	echo "{\"At\":\"$(date -u +%FT%T.%NZ)\",\"Step\":\"$1\",\"ProviderID\":\"$HOSTLEASE_PROVIDER_ID\"," \
		"\"Journalled\":$(holds journalled),\"Running\":$(holds running),\"Files\":$(holds files),\"Spared\":$(holds spared)}" >>"$here/witnessed"
}

case $1 in
install)
	mkdir -p "$root/srv/data" "$root/var/lib/kubelet-old" "$root/etc"
	touch "$root/srv/data/keep" "$root/var/lib/kubelet-old/keep" "$root/etc/keep"
	;;
bootstrap)
	note "$1"
	# A link out of a folder that cleaning empties.
	mkdir -p "$root/var/lib/kubelet" && ln -sfn "$root/srv/data" "$root/var/lib/kubelet/volume"
	# The workload holds its lock for as long as it lives.
	exec 9>>"$here/workload" && flock --shared 9
	(trap 'note workload-stopped; exit' TERM; sleep infinity & wait; sleep 1) &
	;;
*) note "$1" ;;
esac
