// Command speed measures the built programs against baselines, and prints the
// tables of docs/performance.md. It needs Linux and the go command.
//
//	go run ./loadgen/speed [SECTION...]
//
// HOTSHARD_SPEED_DATA may name a folder of .jsonl files to measure as well, with
// one event a line that has a deviceId and a ts.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
)

type section struct {
	name string
	run  func(*rig, *report)
}

var sections = []section{
	{"ingest", ingest}, {"shapes", shapes}, {"recordings", recordings}, {"cold", coldStart},
	{"reads", reads}, {"rounds", rounds}, {"growth", growth},
	{"memory", functionMemory}, {"cli", commandLine}, {"http", httpAPI},
}

func main() {
	log.SetFlags(log.Ltime)
	if runtime.GOOS != "linux" {
		log.Fatal("speed reads processor time and memory from /proc, so it needs Linux")
	}
	chosen := choose(os.Args[1:])
	dir := must(os.MkdirTemp("", "hotshard-speed"))
	defer os.RemoveAll(dir)

	log.Print("building")
	const module = "github.com/hotshard/hotshard"
	build := exec.Command("go", "build", "-o", dir,
		module+"/lambda", module+"/cmd/hotshard", module+"/loadgen/speed/baseline/...")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())

	var out report
	for _, s := range chosen {
		log.Print(s.name)
		func() {
			r := newRig(dir)
			defer r.close()
			s.run(r, &out)
		}()
	}
	fmt.Print(out.String())
}

// choose returns the named sections, or with no name all of them.
func choose(names []string) (chosen []section) {
	if len(names) == 0 {
		return sections
	}
	for _, name := range names {
		i := slices.IndexFunc(sections, func(s section) bool { return s.name == name })
		if i < 0 {
			log.Fatalf("there is no section %q; docs/performance.md lists them", name)
		}
		chosen = append(chosen, sections[i])
	}
	return chosen
}

// check stops the run, since a figure from work that failed means nothing. It
// panics so that child processes and files are cleared away.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func expect(what string, got, want int) {
	if got != want {
		check(fmt.Errorf("%s: got %d, want %d", what, got, want))
	}
}
