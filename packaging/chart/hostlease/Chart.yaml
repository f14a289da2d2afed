apiVersion: v2
name: hostlease
description: The coordinator of Hostlease, which gives bare-metal servers to Cluster API and OpenShift Machines.
# 'make package' sets both.
version: 0.0.0-dev
appVersion: dev
