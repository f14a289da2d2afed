package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/tools"
)

const (
	imageMiB    = 1024
	imageRounds = 5
)

// The scripts run in the bench's folder. Each has the URL as $1, the checksum as $2 and the agent as $3.
const (
	writeScript    = `exec "$3" image write "$1" --checksum "sha256:$2" --target target`
	pipelineScript = `sha256sum <fifo >sum & curl -fsS "$1" | tee fifo | zstd -d | dd of=target bs=4M iflag=fullblock conv=fsync && wait && grep -q "$2" sum`
	downloadScript = `curl -fsS "$1" >/dev/null`
)

// imageTarget is what the two write to. Its script makes it anew.
type imageTarget struct{ name, script string }

var (
	emptyFile = imageTarget{"empty file", "touch target && sync target"}
	usedDisk  = imageTarget{"used loop device", fmt.Sprintf(
		`dd if=<(yes) of=disk bs=1M count=%d iflag=fullblock conv=fsync status=none && ln -s "$(losetup --find --show disk)" target`, imageMiB)}
)

// dropTarget also ends a loop device.
const dropTarget = `if [ -L target ]; then losetup --detach "$(readlink target)"; fi; rm -f target disk && sync -f .`

// imageBench measures 'image write' against a shell pipeline.
type imageBench struct {
	t   lab.T
	dir string
}

func (b imageBench) must(err error) {
	if err != nil {
		b.t.Fatalf("%v", err)
	}
}

func (b imageBench) shell(script string, args ...string) (output string, _ *os.ProcessState) {
	cmd := exec.CommandContext(b.t.Context(), "bash", append([]string{"-o", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir = b.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		b.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out), cmd.ProcessState
}

func benchImage(t lab.T) {
	dir, err := os.MkdirTemp("/var/tmp", "hostlease-bench-") // /tmp may be memory, where a sync is free
	b := imageBench{t, dir}
	b.must(err)
	defer os.RemoveAll(dir)
	defer func() { // also once the context has ended
		drop := exec.Command("bash", "-c", dropTarget)
		drop.Dir = dir
		_ = drop.Run() // what is left is in 'losetup --list'
	}()
	b.shell("type curl zstd && mkfifo fifo")
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()

	fmt.Printf("\nimage write, %d MiB with zstd, %d rounds\n", imageMiB, imageRounds)
	table := newTable()
	defer table.Flush()
	fmt.Fprintln(table, "IMAGE\tTARGET\tIMAGE WRITE S\tPIPELINE S\tDOWNLOAD S\tTIMES AS FAST\tWITH THE DOWNLOAD\tCPU S\tPIPELINE'S CPU S\tPEAK MIB")
	targets := []imageTarget{emptyFile, usedDisk}
	if err := unix.Access("/dev/loop-control", unix.W_OK); err != nil {
		fmt.Printf("No loop device is measured: %v; run as root\n", err)
		targets = targets[:1]
	}
	b.measure(table, "mostly zeros", 16, server.URL, targets)
	b.measure(table, "no zeros", 1, server.URL, targets)
}

// measure uses an image in which one MiB of every stride is random.
func (b imageBench) measure(table io.Writer, name string, stride int64, server string, targets []imageTarget) {
	raw, err := os.Create(filepath.Join(b.dir, "image"))
	b.must(err)
	defer raw.Close()
	b.must(raw.Truncate(imageMiB << 20))
	random := rand.NewChaCha8([32]byte{})
	for at := int64(0); at < imageMiB; at += stride {
		_, err := io.CopyN(io.NewOffsetWriter(raw, at<<20), random, 1<<20)
		b.must(err)
	}
	sum, _ := b.shell("zstd -qf image && sync image image.zst && sha256sum image.zst")
	for _, target := range targets {
		fmt.Fprintf(table, "%s\t%s\t%s\n", name, target.name, b.compare(target, server+"/image.zst", sum[:64]))
	}
}

// compare returns the figures of a row. The CPU time is the processes', without that of the kernel's own threads.
func (b imageBench) compare(target imageTarget, url, sum string) string {
	agent, err := tools.Agent.Path()
	b.must(err)
	times, cpu, peak := map[string][]time.Duration{}, map[string][]time.Duration{}, int64(0)
	for range imageRounds { // in turns, so that other load weighs on all alike
		for _, script := range []string{writeScript, pipelineScript, downloadScript} {
			if script != downloadScript {
				b.shell(dropTarget + " && " + target.script)
			}
			started := time.Now()
			_, used := b.shell(script, url, sum, agent)
			times[script], cpu[script] = append(times[script], time.Since(started)), append(cpu[script], used.UserTime()+used.SystemTime())
			if script == writeScript {
				peak = max(peak, used.SysUsage().(*syscall.Rusage).Maxrss>>10)
			}
			if script != downloadScript {
				b.shell("cmp image target")
			}
		}
	}
	ours, pipeline, download := times[writeScript], times[pipelineScript], times[downloadScript]
	return fmt.Sprintf("%s\t%s\t%s\t%.2f\t%.2f\t%s\t%s\t%d", spread(ours), spread(pipeline), spread(download),
		ratio(median(pipeline), median(ours)), ratio(median(pipeline)+median(download), median(ours)), spread(cpu[writeScript]), spread(cpu[pipelineScript]), peak)
}
