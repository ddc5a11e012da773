package dynamo_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/wire"
)

// A script has a request on one line, and on the next "=> " and what it must
// get: the whole reply, "ok" for any reply, or "Code: part of the message".
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			script, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			operations := dynamo.New(dynamo.Config{}).Operations()
			lines := strings.Split(string(script), "\n")
			for i, line := range lines {
				if want, ok := strings.CutPrefix(line, "=> "); ok {
					name, body, _ := strings.Cut(lines[i-1], " ")
					if out, err := operations[name](t.Context(), []byte(body)); !matches(out, err, want) {
						got, _ := json.Marshal(out)
						t.Errorf("%s:%d: got %s, error %v; want %s", file, i, got, err, want)
					}
				}
			}
		})
	}
}

func matches(out any, err error, want string) bool {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		code, part, _ := strings.Cut(want, ": ")
		return refusal.Code == code && strings.Contains(refusal.Message, part)
	}
	reply, err := json.Marshal(out)
	got, wanted := jsontext.Value(reply), jsontext.Value(want)
	return err == nil && (want == "ok" || got.Canonicalize() == nil && wanted.Canonicalize() == nil && string(got) == string(wanted))
}
