package agent

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/apply"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/jinja"
	"github.com/hostlease/hostlease/agent/internal/bootstrap/supervise"
	"github.com/hostlease/hostlease/agent/internal/imaging/install"
	"github.com/hostlease/hostlease/agent/internal/imaging/reinstall"
	"github.com/hostlease/hostlease/agent/internal/medium/boot"
)

// RunHelper does the work of a helper process and exits, if this process is one.
// The agent starts its helpers as copies of its own executable, so call this first
// in main, before any signal is caught. One of them is PID 1 at the end of a shutdown.
func RunHelper() {
	switch name, args := os.Args[0], os.Args[1:]; {
	case name == reinstall.ShutdownProgram && len(args) > 0 && os.Getpid() == 1:
		reinstall.EndShutdown(args[0])
	case len(args) == 0 && reinstall.IsShutdownTask():
		exitOnError(os.Stdout, "", reinstall.RunTask(name))
	case name == supervise.ProcessName && len(args) >= 4:
		exitOnError(os.Stderr, name+": ", supervise.Main(args))
	case name == apply.ProcessName && len(args) == 2:
		exitOnError(os.Stderr, "cloud-config: ", apply.Main(args[0], args[1]))
	case name == jinja.ProcessName && len(args) == 0:
		jinja.Main()
	case boot.IsHelper():
		exitOnError(os.Stderr, "", boot.RunHelper(install.Run))
	default:
		return
	}
	syscall.Exit(0) // os.Exit lingers for a second under the race detector
}

func exitOnError(w io.Writer, prefix string, err error) {
	if err != nil {
		fmt.Fprintln(w, prefix+err.Error())
		os.Exit(1)
	}
}
