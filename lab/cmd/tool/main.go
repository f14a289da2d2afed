// Command tool prints the path of each pinned tool that it is given, and
// first builds or installs those that are not cached.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/hostlease/hostlease/lab/internal/tools"
)

func main() {
	for _, name := range os.Args[1:] {
		path, err := tools.Tool(name).Path(context.Background())
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		fmt.Println(path)
	}
}
