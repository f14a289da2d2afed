package cli_test

import (
	"testing"

	"github.com/hostlease/hostlease/agent"
)

func TestMain(m *testing.M) {
	agent.RunHelper()
	m.Run()
}
