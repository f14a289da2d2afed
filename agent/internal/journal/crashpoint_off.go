//go:build !crashpoints

package journal

func crashPoint() {}
