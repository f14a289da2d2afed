# Finishes the virtual servers' tree, from inside it.
kernel=$(ls /lib/modules)
mkdir /lab
mv "/boot/vmlinuz-$kernel" /lab/linux

# Without acceleration every megabyte costs time, so only these drivers stay.
for module in virtio_pci virtio_blk virtio_net nvme ext4 crc32c vfat nls_cp437 nls_ascii efivarfs loop dm_mod autofs4 \
	bonding 8021q ipmi_si ipmi_devintf i6300esb md_mod raid1 ip_vs cls_bpf sch_ingress \
	overlay veth br_netfilter nft_compat nft_chain_nat xt_comment xt_conntrack xt_mark xt_MASQUERADE; do
	modprobe --set-version "$kernel" --show-depends "$module"
done | awk '$1 == "insmod" { print $2 }' >/lab/modules
find "/lib/modules/$kernel" -name '*.ko' | grep -vxFf /lab/modules | xargs rm
depmod "$kernel"

# Ignition leaves it to the distribution to hand it /boot/ignition/config.ign. This does it as CoreOS does.
module=/usr/lib/dracut/modules.d/30ignition
sed -i 's/echo qemu systemd url-lib network/echo systemd/; s/^install() {/&\n    install_ignition_unit ignition-setup-user.service/' $module/module-setup.sh
cat >$module/ignition-setup-user.service <<'UNIT'
[Unit]
DefaultDependencies=false
Requires=dev-disk-by\x2dlabel-boot.device
After=dev-disk-by\x2dlabel-boot.device
Before=ignition-fetch-offline.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sh -ec 'mkdir -p /mnt /usr/lib/ignition; mount /dev/disk/by-label/boot /mnt; \
	[ ! -e /mnt/ignition/config.ign ] || mv /mnt/ignition/config.ign /usr/lib/ignition/user.ign; umount /mnt'
UNIT

# In an ostree, Ignition writes /usr/local and /var through the deployment's /var, which CoreOS mounts for it.
sed -i 's/^install() {/&\n    install_ignition_unit ignition-ostree-var.service/' $module/module-setup.sh
cat >$module/ignition-ostree-var.service <<'UNIT'
[Unit]
DefaultDependencies=false
ConditionKernelCommandLine=ostree
After=ostree-prepare-root.service
Before=ignition-mount.service initrd-switch-root.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=mount --bind /sysroot/sysroot/ostree/deploy/lab/var /sysroot/var
ExecStop=umount /sysroot/var
UNIT

rm /etc/dracut.conf.d/ostree.conf # it adds systemd to every initrd
initrd() {
	dracut --kver "$kernel" --no-hostonly --no-early-microcode --no-compress --drivers "virtio_pci virtio_blk ext4 crc32c" --modules "$2" "/lab/$1"
}
initrd plain "base rootfs-block kernel-modules"
initrd lvm "base rootfs-block kernel-modules lvm shutdown"
initrd mirror "base rootfs-block kernel-modules mdraid shutdown"
initrd ignition "base rootfs-block kernel-modules systemd systemd-initrd dracut-systemd ignition ostree"
rm $module/ignition

# GRUB for a BIOS, from the disk's first sector on. It reads /grub.cfg in the first partition.
cp /usr/lib/grub/i386-pc/boot.img /lab/grub
grub-mkimage --format i386-pc --prefix '(,msdos1)/' biosdisk part_msdos fat normal linux serial terminal echo >>/lab/grub

mv /usr/lib/shim/shimx64.efi.signed /lab/shimx64.efi
mv /usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed /lab/grubx64.efi

# The first MiB of a volume group with one volume, which starts right after it.
truncate --size 704M /lab/pv
[ -e /dev/loop-control ] || mknod /dev/loop-control c 10 237
loop=$(losetup --find)
[ -e "$loop" ] || mknod "$loop" b 7 "${loop#/dev/loop}"
losetup "$loop" /lab/pv
trap 'losetup --detach "$loop"; rm -f /dev/loop*' EXIT
lvm="--devices $loop --driverloaded n --config devices/obtain_device_list_from_udev=0"
vgcreate $lvm lab "$loop"
lvcreate $lvm --name root --size 700M --zero n --activate n lab
head --bytes 1M "$loop" >/lab/lvm-head

rm -rf /lab/pv /lab/modules /usr/share/doc /usr/share/man /usr/share/locale /usr/share/i18n \
	/usr/lib/grub /usr/lib/shim /usr/share/selinux /var/lib/selinux /usr/bin/containerd-shim /usr/bin/containerd-shim-runc-v1
