# Gives the kubelet what it expects of a kernel, within this container.
ln -sf /dev/console /dev/kmsg
echo 1 >/proc/sys/net/ipv4/ip_forward
for hierarchy in $(findmnt --noheadings --list --types cgroup,cgroup2 --output TARGET); do
	mount -o remount,bind,rw "$hierarchy"
done

# The kubelet sets these unless it finds them set. They are the whole
# machine's, so it is shown plain files.
show() {
	echo "$2" >"/run/lab-${1#*/}"
	mount --bind "/run/lab-${1#*/}" "/proc/sys/$1"
}
show vm/overcommit_memory 1
show vm/panic_on_oom 0
show kernel/panic 10
show kernel/panic_on_oops 1
