package userdata

import (
	"os"
	"syscall"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/jinja"
)

func TestMain(m *testing.M) {
	if os.Args[0] == jinja.ProcessName {
		jinja.Main()
		syscall.Exit(0)
	}
	m.Run()
}
