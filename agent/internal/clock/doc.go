// Package clock is the host's wall clock. Under the build tag clockjumps, the
// lab can set it for one agent alone. Timers do not follow it.
package clock
