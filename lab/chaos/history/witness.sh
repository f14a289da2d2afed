# Notes a step in the host's ledger, with what is on the host at that moment.
here=${0%/*}
root=$here/../root
journal=$here/../state/journal.json

# Cleaning must not cut a note short. A power cut may, and then none is written.
trap '' TERM
holds() { "$@" 2>/dev/null; case $? in 0) echo true ;; 1) echo false ;; *) exit 2 ;; esac; }
journalled() { [ -n "$HOSTLEASE_PROVIDER_ID" ] && [ -e "$journal" ] && grep -qF "$HOSTLEASE_PROVIDER_ID" "$journal"; }
running() { flock --nonblock --conflict-exit-code 0 "$here/workload" false; }
files() { [ -e "$root/etc/kubernetes/tenant" ] || [ -e "$root/etc/kubernetes/kubelet.conf" ] || [ -e "$root/var/lib/kubelet/pki" ]; }
spared() { [ -e "$root/srv/data/keep" ] && [ -e "$root/var/lib/kubelet-old/keep" ] && [ -e "$root/etc/keep" ]; }
note() {
	at=$(date -u +%FT%T.%NZ) && j=$(holds journalled) && r=$(holds running) && f=$(holds files) && s=$(holds spared) || exit
	echo "{\"At\":\"$at\",\"Step\":\"$1\",\"ProviderID\":\"$HOSTLEASE_PROVIDER_ID\",\"Journalled\":$j,\"Running\":$r,\"Files\":$f,\"Spared\":$s}" >>"$here/witnessed"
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
	(trap 'trap "" TERM; note workload-stopped; exit' TERM; sleep infinity & wait; sleep 1) &
	;;
*) note "$1" ;;
esac
