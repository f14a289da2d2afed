// Command reaper waits until its standard input closes, as it does however
// the lab ends, and then kills the processes that belong to the lab's folder.
package main

import (
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/hostlease/hostlease/lab/internal/process"
)

func main() {
	if len(os.Args) != 2 || !filepath.IsAbs(os.Args[1]) {
		log.Fatal("usage: reaper ABSOLUTE-LAB-FOLDER")
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // an error means the end, too
	if err := process.KillUnder(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
