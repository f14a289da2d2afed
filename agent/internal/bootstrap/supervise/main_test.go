package supervise

import (
	"log"
	"os"
	"syscall"
	"testing"
)

func TestMain(m *testing.M) {
	if os.Args[0] == ProcessName {
		if err := Main(os.Args[1:]); err != nil {
			log.Fatal(err)
		}
		syscall.Exit(0)
	}
	m.Run()
}
