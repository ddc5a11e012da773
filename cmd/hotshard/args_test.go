package main

import (
	"strings"
	"testing"
)

func TestLocalTakesItsAddressAfterASpace(t *testing.T) {
	for typed, want := range map[string]string{
		"--local 127.0.0.1:4599 latest a": "--local=127.0.0.1:4599 latest a",
		"latest a --local localhost:4599": "latest a --local=localhost:4599",
		"latest --local [::1]:4599 a":     "latest --local=[::1]:4599 a",
		"latest --local rack:12":          "latest --local rack:12",
		"latest a --local":                "latest a --local",
	} {
		if got := strings.Join(joinLocalAddress(strings.Fields(typed)), " "); got != want {
			t.Errorf("%s became %s", typed, got)
		}
	}
}
