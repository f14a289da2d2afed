# Paths start at the root of the repository. The build fills in the variables.
name: hostlease-agent
arch: ${ARCH}
platform: linux
version: ${VERSION}
section: admin
priority: optional
maintainer: The Hostlease maintainers
description: Offers a server to Kubernetes Machines, provisions it and cleans it
homepage: https://github.com/hostlease/hostlease
license: Apache-2.0
contents:
  - {src: "${STAGE}/${ARCH}/hostlease-agent", dst: /usr/bin/hostlease-agent, expand: true, file_info: {mode: 0755}}
  - {src: systemd/hostlease-agent.service, dst: /usr/lib/systemd/system/hostlease-agent.service, file_info: {mode: 0644}}
  - {src: packaging/agent/agent.yaml, dst: /usr/share/doc/hostlease-agent/agent.yaml, file_info: {mode: 0644}}
  # Never change installed.yaml: dpkg would stop every enrolled host's upgrade to ask about it.
  - {src: packaging/agent/installed.yaml, dst: /etc/hostlease/agent.yaml, type: "config|noreplace", file_info: {mode: 0644}}
  - {dst: /etc/hostlease/agent.d, type: dir, file_info: {mode: 0755}}
  - {src: packaging/agent/hostlease-agent.8, dst: /usr/share/man/man8/hostlease-agent.8, file_info: {mode: 0644}}
  - {src: LICENSE, dst: /usr/share/doc/hostlease-agent/copyright, file_info: {mode: 0644}}
  - {src: "${STAGE}/completion.bash", dst: /usr/share/bash-completion/completions/hostlease-agent, expand: true, file_info: {mode: 0644}}
  - {src: "${STAGE}/completion.zsh", dst: /usr/share/zsh/site-functions/_hostlease-agent, expand: true, file_info: {mode: 0644}}
  - {src: "${STAGE}/completion.fish", dst: /usr/share/fish/vendor_completions.d/hostlease-agent.fish, expand: true, file_info: {mode: 0644}}
scripts:
  preinstall: packaging/agent/preinstall.sh
  postinstall: packaging/agent/postinstall.sh
  preremove: packaging/agent/preremove.sh
  postremove: packaging/agent/postremove.sh
