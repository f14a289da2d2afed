package cli

// NewRoot is for tests that need the command run, whose package imports this one.
var NewRoot = newRoot
