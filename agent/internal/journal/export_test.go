package journal

// For the fuzz test, which imports decide and so cannot be in this package.
var (
	Decode   = decode
	Checksum = checksum
)
