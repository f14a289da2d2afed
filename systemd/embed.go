package systemd

import _ "embed"

// AgentUnit is hostlease-agent.service as the packages install it.
//
//go:embed hostlease-agent.service
var AgentUnit string
