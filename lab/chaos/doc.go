// Package chaos runs fleets under random traffic and faults, and holds what
// happened to the promises. Its test has the build tag chaos; lab/robustness.md
// says how to run it.
package chaos
