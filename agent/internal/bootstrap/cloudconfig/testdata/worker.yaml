## template: jinja
#cloud-config

write_files:
-   path: /etc/motd
    encoding: "base64"
    owner: root:root
    permissions: '0640'
    content: |
      aGVs
      bG8K
-   path: /run/kubeadm/kubeadm-join-config.yaml
    append: true
    content: |
      ---
      name: '{{ ds.meta_data.hostname }}'
bootcmd:
  - "echo \"boot\""
runcmd:
  - [echo, "it's", $HOME, 0640, no]
  - kubeadm join --config /run/kubeadm/kubeadm-join-config.yaml  && echo success > /run/cluster-api/bootstrap-success.complete
ntp:
  enabled: true
  servers:
    - time.example
users:
  - name: ops
    passwd: $6$salt$hash
    gecos: On call
    groups: adm, docker
    homedir: /srv/ops
    inactive: true
    lock_passwd: false
    shell: /bin/bash
    primary_group: staff
    sudo: ALL=(ALL) NOPASSWD:ALL
    ssh_authorized_keys:
      - ssh-ed25519 AAAA ops@example
disk_setup:
fs_setup:
