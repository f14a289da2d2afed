# Writes the disk $DISK, for the system $SYSTEM with $TRAITS, from $TREE and the files in ./upper.
# It runs in a mount namespace of its own, and mounts nothing of the disk.
mkdir work root
mount -t overlay overlay -o "lowerdir=$TREE,upperdir=upper,workdir=work,redirect_dir=on,metacopy=on" root
mask() { for unit; do ln -sf /dev/null "root/etc/systemd/system/$unit"; done; }
enable() { systemctl --quiet --root root enable "$@"; }

mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer ldconfig.service \
	getty.target proc-sys-fs-binfmt_misc.automount systemd-binfmt.service \
	lvm2-monitor.service systemd-firstboot.service systemd-journal-catalog-update.service systemd-hwdb-update.service \
	mdcheck_start.timer mdcheck_continue.timer mdmonitor-oneshot.timer mdmonitor.service
enable lab-shell.socket
echo uninitialized >root/etc/machine-id
[ -e upper/etc/hostname ] || echo localhost >root/etc/hostname
echo "$SYSTEM" >root/etc/lab-system

root=LABEL=root root_mib=101 initrd=plain loader=BOOT/BOOTX64.EFI arguments= table=gpt
root_size=700 sector=512 files=root
! has 4k || sector=4096
if has containerd; then
	root_size=1400
	enable containerd.service
else
	rm -r root/usr/bin/containerd* root/usr/bin/ctr root/usr/sbin/runc root/usr/lib/cni
	mask containerd.service
fi
[ "$SYSTEM" = cloud-init ] || [ "$SYSTEM" = mbr ] || rm -r root/etc/cloud root/etc/systemd/system/cloud-init.target.wants root/usr/lib/systemd/system-generators/cloud-init-generator
[ "$SYSTEM" = lvm ] || mask dracut-shutdown.service
if [ "$SYSTEM" = ignition ]; then
	initrd=ignition arguments="ignition.firstboot ignition.platform.id=metal"
	mask systemd-networkd.service systemd-networkd.socket
else
	rm -r root/usr/lib/dracut/modules.d/30ignition
	mask NetworkManager.service NetworkManager-wait-online.service
	enable systemd-networkd.service
fi
case $SYSTEM in
cloud-init) loader=systemd/systemd-bootx64.efi ;; # so that it boots only with a boot entry
mbr) loader=systemd/systemd-bootx64.efi table=dos ;;
mirror)
	# This machine's kernel may have no MD, so the server's initrd makes the array around the root.
	root_mib=102 initrd=mirror table=dos
	hooks=usr/lib/dracut/hooks/initqueue/settled
	mkdir -p "root/lab/more/$hooks"
	cat >"root/lab/more/$hooks/mirror.sh" <<-'HOOK'
		members=$(ls /dev/disk/by-id/virtio-system-part2 /dev/disk/by-id/virtio-mirror-part2) && [ ! -e /sys/block/md0 ] && modprobe raid1 &&
			mdadm --create /dev/md0 --run --level=1 --raid-devices=2 --metadata=1.2 --data-offset=1M --assume-clean $members
	HOOK
	chroot root sh -c 'cd /lab/more; find usr | cpio --quiet --create --format=newc >>../mirror'
	;;
lvm)
	root=/dev/lab/root root_mib=102 initrd=lvm arguments=rd.lvm.lv=lab/root
	cp root/lab/lvm root/lib/modules/*/ && (cd root/lib/modules/*/ && mv lvm initrd) # for dracut's shutdown unit
	;;
esac

truncate --size "$SIZE" "$DISK"
spare_mib=$((105 + root_size))
cat >table <<TABLE
label: $table
start=1MiB, size=100MiB, type=uefi
start=101MiB, size=$((root_size + 4))MiB, name=root
start=${spare_mib}MiB, size=64MiB, name=spare
TABLE
printf 'I\ntable\nw\n' | fdisk --sector-size $sector "$DISK" >/dev/null # sfdisk knows only a file's 512

mkdir -p "esp/EFI/${loader%/*}" esp/loader/entries boot
cp root/usr/lib/systemd/boot/efi/systemd-bootx64.efi "esp/EFI/$loader"
! has ostree || initrd=ignition
cp root/lab/linux esp/linux
cp "root/lab/$initrd" esp/initrd
rm -r root/lab
! has hollow || { rm esp/linux esp/initrd; files=boot; }
! has selinux || enforce
if has ostree; then deploy; else label root; fi
arguments="root=$root rw console=ttyS0 quiet no_timer_check mitigations=off norandmaps cryptomgr.notests systemd.default_timeout_start_sec=600 $arguments"
printf 'linux /linux\ninitrd /initrd\noptions %s\n' "$arguments" >esp/loader/entries/lab.conf
! has secure-boot || sign
if [ $table = dos ]; then
	printf 'serial\nterminal_output serial\necho GRUB: starting\nlinux /linux %s\ninitrd /initrd\nboot\n' "$arguments" >esp/grub.cfg
	dd if="$TREE/lab/grub" of="$DISK" bs=440 count=1 conv=notrunc status=none
	dd if="$TREE/lab/grub" of="$DISK" bs=512 skip=1 seek=1 conv=notrunc status=none
fi
mkfs.vfat -F 16 -S $sector -s $((4096 / sector)) --offset $(((1 << 20) / sector)) "$DISK" 102400 >/dev/null 2>&1
mcopy -s -i "$DISK@@1M" esp/* ::

[ "$SYSTEM" != lvm ] || dd if="$TREE/lab/lvm-head" of="$DISK" bs=1M seek=101 conv=notrunc status=none
ext4() { mke2fs -q -F -t ext4 -b 4096 -L "$1" -d "$2" -E "nodiscard,offset=$(($3 << 20))" "$DISK" "$4M"; }
ext4 root $files $root_mib $root_size
[ "$SYSTEM" != ignition ] || touch boot/ignition.firstboot
[ -z "$(ls boot)" ] || ext4 boot boot $spare_mib 64
! has ostree || seal "$DISK?offset=$((root_mib << 20))"
[ "$SYSTEM" != mirror ] || cp --sparse=always "$DISK" "${DISK%/*}/mirror"
