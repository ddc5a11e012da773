package output

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// eraseLine goes before whatever is written over a line of progress.
var eraseLine = sync.OnceValue(func() string {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		return "\r\x1b[K"
	}
	return ""
})

// Notef prints a message for a person on standard error.
func Notef(format string, args ...any) {
	var note strings.Builder
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		note.WriteString(Printable(line) + "\n")
	}
	fmt.Fprint(os.Stderr, eraseLine()+note.String())
}

// A Progress shows a count on standard error once a job has gone on for a
// while: in place on a terminal, else as a line every few seconds. The zero
// value counts and shows nothing.
type Progress struct {
	count, read, size atomic.Int64
	stop              func()
}

// NewProgress starts showing a count of what, until [Progress.Stop].
func NewProgress(what string) *Progress {
	every, end := 5*time.Second, "\n"
	if eraseLine() != "" {
		every, end = 500*time.Millisecond, ""
	}
	done := make(chan struct{})
	var shown sync.WaitGroup
	p := &Progress{stop: func() {
		close(done)
		shown.Wait()
		fmt.Fprint(os.Stderr, eraseLine())
	}}
	shown.Go(func() {
		start := time.Now()
		for ticks := time.Tick(every); ; {
			select {
			case <-done:
				return
			case <-ticks:
				fmt.Fprint(os.Stderr, eraseLine()+p.describe(what, time.Since(start))+end)
			}
		}
	})
	return p
}

func (p *Progress) describe(what string, elapsed time.Duration) string {
	line := message.NewPrinter(language.English).Sprintf("%d %s after %v",
		p.count.Load(), what, elapsed.Round(time.Second))
	if read, size := p.read.Load(), p.size.Load(); read > 0 && read < size {
		left := time.Duration(float64(elapsed) * float64(size-read) / float64(read))
		line += fmt.Sprintf(" (%d%%, about %v to go)", 100*read/size, left.Round(time.Second))
	}
	return line
}

// Add raises the count.
func (p *Progress) Add(n int) { p.count.Add(int64(n)) }

// Set replaces the count.
func (p *Progress) Set(n int) { p.count.Store(int64(n)) }

// Expect says how many bytes the job has, of which Write counts those read.
func (p *Progress) Expect(bytes int64) { p.size.Store(bytes) }

func (p *Progress) Write(read []byte) (int, error) {
	p.read.Add(int64(len(read)))
	return len(read), nil
}

// Stop takes the progress off the screen.
func (p *Progress) Stop() { p.stop() }
