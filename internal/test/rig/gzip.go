package rig

import (
	"bytes"
	"compress/gzip"
)

// Gzipped returns the text compressed with gzip.
func Gzipped(text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	// Neither call can fail on a buffer.
	writer.Write([]byte(text))
	writer.Close()
	return compressed.String()
}
