package jinja

import (
	"os"
	"syscall"
	"testing"
)

func TestMain(m *testing.M) {
	if os.Args[0] == ProcessName {
		Main()
		syscall.Exit(0)
	}
	m.Run()
}
