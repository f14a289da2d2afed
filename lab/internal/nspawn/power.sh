# Boots one host, and again after each reboot. It runs in mount and PID
# namespaces of its own. Its arguments go to systemd-nspawn.
for cgroup in $CGROUPS; do echo $$ >"$cgroup/cgroup.procs"; done
mount -t tmpfs tmpfs /run
mount -t overlay overlay -o "lowerdir=$TREE,upperdir=disk/upper,workdir=disk/work" disk/root

while :; do
	ip netns add host
	ip link add "host$NUMBER" type veth peer name eth0 address "02:00:00:00:00:$(printf %02x "$NUMBER")" netns host
	ip link set "host$NUMBER" master "$BRIDGE" up
	ip -n host address add "$ADDRESS" dev eth0
	ip -n host link set lo up
	ip -n host link set eth0 up
	ip -n host route add default via "$GATEWAY"

	# CNI needs the capability that --private-network gives, and runc the keyring.
	# containerd's snapshots cannot lie on an overlay.
	status=0
	SYSTEMD_NSPAWN_USE_CGNS=1 SYSTEMD_NSPAWN_API_VFS_WRITABLE=network SYSTEMD_NSPAWN_LOCK=0 systemd-nspawn \
		--directory=disk/root --machine="$NAME" --boot --register=no --keep-unit \
		--private-network --network-namespace-path=/run/netns/host --system-call-filter=@keyring \
		--bind="$PWD/disk/containerd:/var/lib/containerd" \
		--resolv-conf=off --timezone=off --link-journal=no --console=read-only "$@" || status=$?
	[ "$status" = 133 ] || exit "$status" # 133 is a reboot

	ip link delete "host$NUMBER"
	ip netns delete host
done
