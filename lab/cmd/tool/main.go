// Command tool prints the path of each pinned tool that it is given, and
// first builds or installs those that are not cached. It also takes "demo" and
// "bench", whose first build is long enough to need progress.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/hostlease/hostlease/lab/internal/tools"
)

func main() {
	for _, name := range os.Args[1:] {
		path, err := get(name)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		fmt.Println(path)
	}
}

func get(name string) (string, error) {
	switch name {
	case "demo":
		return tools.Demo.Path()
	case "bench":
		return tools.Bench.Path()
	}
	return tools.Tool(name).Path(context.Background())
}
