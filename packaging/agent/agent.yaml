# 'hostlease-agent join' or 'hostlease-coordinator enroll' writes agent.yaml, with
# name and etcd. Put the other keys into agent.d/*.yaml, which are merged over it.
# After a change, run 'systemctl restart hostlease-agent' and 'hostlease-agent doctor'.
# Relative paths start at agent.yaml's folder.

# name: worker-0                 # the Host's name; default: the hostname
# etcd:
#   endpoints: [https://leases.example:2379]
#   caFile: ca.crt
#   certFile: tls.crt
#   keyFile: tls.key
#   insecure: false              # true allows http://, for labs

# root: /                        # another folder, for tests
# stateDir: /var/lib/hostlease
# leaseTTL: 15s
# listenAddress: 127.0.0.1:9742  # /metrics, /healthz and /readyz
# nodeIP: 192.0.2.10             # default: the address of the default route

# bmc:
#   address: auto                # in band; or none, or redfish://… or ipmi://…
#   username: admin
#   passwordFile: bmc-password
#   caFile: bmc-ca.crt
#   insecureSkipVerify: false

# hooks:
#   provision: /usr/local/sbin/install-kubelet
#   provisionTimeout: 30m
#   deprovision: /usr/local/sbin/before-cleaning
#   deprovisionTimeout: 2m

# clean:
#   keepPaths: []                # never removed
#   wipeDisks: []                # /dev/disk/by-id/…; no other disk is touched
#   erase: metadata              # secure destroys all on wipeDisks, and may take hours
#   reboot: auto

# image:
#   disk: /dev/disk/by-id/wwn-0x5000c500a1b2c3d4   # the system's disk; unset: no image Machines
#   wipeDisks: []                # the other disks of the system's mirror; each reinstall erases them
#   erase: full                  # quick leaves old data on the disks

# fence:                         # other hosts that this agent may power
#   - host: worker-1
#     address: redfish://10.0.0.6
#     username: admin
#     passwordFile: worker-1-password
#     caFile: bmc-ca.crt
#     insecureSkipVerify: false
# mediaPort: 0                   # serves a boot medium during an install; 0 picks a free port
