package telemetry_test

import (
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	// The tests keep little in memory and make much garbage, so collections would
	// take a fifth of their time.
	debug.SetGCPercent(400)
	m.Run()
}
