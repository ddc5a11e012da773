package eventfile

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hotshard/hotshard/event"
)

// A clock reads the times of one file, and learns the order of its dates.
type clock struct {
	Options
	checked time.Time // a time known not to be in the future
}

func newClock(o Options) *clock {
	if o.Now == nil {
		o.Now = time.Now
	}
	return &clock{Options: o}
}

func (c *clock) read(text string) (t time.Time, err error) {
	if !c.Start.IsZero() {
		t, err = c.afterStart(text)
	} else if t, err = event.ParseTime(text, c.Location); err != nil {
		if d, ok := splitDate(text); ok {
			t, err = c.spelled(text, d)
		}
	}
	if err != nil {
		return t, err
	}
	// A queue would store a future time at the send time, anew for each sending.
	if t.After(c.checked) {
		c.checked = c.Now()
	}
	return t, event.CheckClock(t, c.checked)
}

var offsetPattern = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][+-]?\d\d?)?$`)

// maxOffsetBytes bounds the cost of exact arithmetic.
const maxOffsetBytes = 66

func (c *clock) afterStart(text string) (time.Time, error) {
	if len(text) > maxOffsetBytes || !offsetPattern.MatchString(text) {
		return time.Time{}, fmt.Errorf("%.60q is not a number, which --start needs", text)
	}
	offset, _ := new(big.Rat).SetString(text)
	nanos := big.NewInt(int64(cmp.Or(c.TimeUnit, time.Second)))
	if nanos.Quo(nanos.Mul(nanos, offset.Num()), offset.Denom()); !nanos.IsInt64() {
		return time.Time{}, fmt.Errorf("%w: %s is centuries from the start", event.ErrWrongClock, text)
	}
	return c.Start.Add(time.Duration(nanos.Int64())).UTC(), nil
}

// A date is a date and time as people write them, cut into its parts.
type date struct {
	parts  [3]string // the numbers, as ordered in the text
	order  string    // dmy, mdy or ymd, if the text alone tells
	named  bool      // a month's name or a leading year fixes the order, whatever the file's is
	dotted bool
	clock  string // in RFC 3339, from the T on
}

var (
	clockPattern = regexp.MustCompile(`(?:^|[t\s,_]|\bat )\s*(\d{1,2}):(\d\d)(:\d\d(?:[.,]\d+)?)?\s*(?:([ap])\.?m\.?)?\s*(z|utc|gmt|(?:utc|gmt)?([+-]\d\d(?::?\d\d)?))?$`)
	datePattern  = regexp.MustCompile(`^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/., ]+)(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(\d{1,4})[., ]*$`)
	wideSpaces   = strings.NewReplacer("\u00a0", " ", "\u202f", " ")
)

func splitDate(text string) (d date, ok bool) {
	text = strings.ToLower(wideSpaces.Replace(strings.TrimSpace(text)))
	if m := clockPattern.FindStringSubmatch(text); m != nil {
		text = strings.TrimSuffix(text, m[0])
		hour, _ := strconv.Atoi(m[1])
		if m[4] == "a" && hour == 12 {
			hour = 0
		} else if m[4] == "p" && hour < 12 {
			hour += 12
		}
		zone := m[6]
		if zone == "" && m[5] != "" {
			zone = "Z"
		}
		d.clock = fmt.Sprintf("T%02d:%s%s%s", hour, m[2], m[3], zone)
	}
	m := datePattern.FindStringSubmatch(text)
	if m == nil {
		return d, false
	}
	d.parts, d.dotted = [3]string{m[1], m[3], m[4]}, m[2][0] == '.'
	first, firstErr := strconv.Atoi(m[1])
	second, secondErr := strconv.Atoi(m[3])
	switch {
	case firstErr != nil:
		d.order, d.parts[0] = "mdy", monthNumber(m[1])
	case len(m[1]) == 4:
		d.order = "ymd"
	case secondErr != nil, first > 12:
		d.order = "dmy"
	case second > 12:
		d.order = "mdy"
	}
	if secondErr != nil {
		d.parts[1] = monthNumber(m[3])
	}
	d.named = firstErr != nil || secondErr != nil || d.order == "ymd"
	return d, true
}

func monthNumber(name string) string {
	for m := time.January; m <= time.December; m++ {
		if strings.HasPrefix(strings.ToLower(m.String()), name) {
			return strconv.Itoa(int(m))
		}
	}
	return name
}

// learn takes the file's order from the first date that allows only one.
func (c *clock) learn(d date) {
	if c.DateOrder == "" && !d.named {
		c.DateOrder = d.order
	}
}

func (c *clock) spelled(text string, d date) (time.Time, error) {
	c.learn(d)
	order := c.DateOrder
	switch {
	case d.named:
		order = d.order
	case order != "":
	case d.dotted, strings.TrimLeft(d.parts[0], "0") == strings.TrimLeft(d.parts[1], "0"):
		order = "dmy" // nobody puts the month first with dots
	default:
		return time.Time{}, fmt.Errorf("the date %q is %w: give --date-order dmy or --date-order mdy", text, errAmbiguous)
	}
	part := func(letter byte) string { return d.parts[strings.IndexByte(order, letter)] }
	year := part('y')
	if len(year) == 2 {
		year = "20" + year
	}
	t, err := event.ParseTime(fmt.Sprintf("%s-%02s-%02s%s", year, part('m'), part('d'), d.clock), c.Location)
	if err != nil && d.named {
		return t, fmt.Errorf("%.60q is no day and time of the calendar", text)
	} else if err != nil {
		return t, fmt.Errorf("%.60q is not a time with its date in the order %s (--date-order)", text, order)
	}
	return t, nil
}
