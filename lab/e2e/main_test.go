// Package e2e tests the two programs together, on real components.
package e2e

import (
	"testing"
	"time"

	"github.com/hostlease/hostlease/lab/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// shortLostClock is the --lost-host-timeout of tests that wait it out.
const shortLostClock = 2 * time.Second
