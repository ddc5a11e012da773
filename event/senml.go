package event

import (
	"cmp"
	"errors"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file reads SenML (RFC 8428). A pack is an array of records, each with one
// value. A base field, such as bn, holds from its record until it is given again.

var errBrokenPack = errors.New("not JSON: the quotes and brackets of a SenML pack do not pair up")

var senmlLabels = []string{"bn", "bt", "bu", "bv", "bs", "bver", "n", "u", "v", "vs", "vb", "vd", "s", "t", "ut"}

// startsWithLabel looks at the text after a brace, to spare other arrays a second reading.
func startsWithLabel(text string) bool {
	text = text[skipBlanks(text, 0):]
	name, _, _ := strings.Cut(strings.TrimPrefix(text[:min(len(text), len(`"bver"`))], `"`), `"`)
	return slices.Contains(senmlLabels, name)
}

// opensPack reports whether the first element of an array, which f has just read,
// is a SenML record. One with a device or a time under the usual names is an event.
func (p *Parser) opensPack(f *flattener) bool {
	r, err := p.roles(f)
	if err != nil || r.device.present() || r.time.present() {
		return false
	}
	return slices.ContainsFunc(f.leaves, func(l leaf) bool {
		isName := (l.Name == "bn" || l.Name == "n") && l.JSON[0] == '"'
		return isName || l.Name == "bt" || l.Name == "bver"
	})
}

// A record holds the JSON of a SenML record's fields, and of the base fields in force.
type record struct {
	baseName, baseTime, baseUnit, baseValue, baseSum string
	recordFields
}

type recordFields struct {
	name, unit, time, value, sum string
	others                       []Value
}

// senmlVersion is the highest bver whose meaning is known.
const senmlVersion = 10

// read takes the next record's fields, and keeps the base fields that it lacks.
func (r *record) read(leaves []leaf) error {
	r.recordFields = recordFields{others: r.others[:0]}
	for _, l := range leaves {
		var field *string
		right := l.IsNumber()
		switch l.Name {
		case "bn":
			field, right = &r.baseName, l.JSON[0] == '"'
		case "bu":
			field, right = &r.baseUnit, l.JSON[0] == '"'
		case "n":
			field, right = &r.name, l.JSON[0] == '"'
		case "u":
			field, right = &r.unit, l.JSON[0] == '"'
		case "bt":
			field = &r.baseTime
		case "bv":
			field = &r.baseValue
		case "bs":
			field = &r.baseSum
		case "t":
			field = &r.time
		case "s":
			field = &r.sum
		case "v", "vs", "vb", "vd":
			field, right = &r.value, r.value == ""
		case "bver":
			version, ok := l.Float()
			right = ok && version <= senmlVersion
		default:
			right = !strings.HasSuffix(l.Name, "_") // which marks a field that must be understood
			r.others = append(r.others, l.Value)
		}
		// Base fields are used again for every record, so they must be short.
		if !right || field != &r.value && field != nil && len(l.JSON) > 2*MaxDeviceBytes {
			return lateErrorf("%.20s is %.40s, which SenML does not allow here", l.Name, l.JSON)
		}
		if field != nil {
			*field = l.JSON
		}
	}
	return nil
}

// names returns the device and the name of the value. The base name is the device,
// less the mark that joins it to a name. A value with no name goes by its unit.
func (r *record) names(otherwise string) (device, name string) {
	device, name = strings.TrimRight(unquote(r.baseName), ":/.-_"), unquote(r.name)
	switch {
	case device != "":
	case otherwise != "":
		device = otherwise
	case strings.ContainsAny(name, ":/"): // a whole name, such as a URN; "temp" alone is no device
		device, name = name, ""
	}
	return device, cmp.Or(name, unquote(cmp.Or(r.unit, r.baseUnit)), "value")
}

// values returns the record's value under name, and its other fields below that.
func (r *record) values(name string) (values []Value, err error) {
	if r.value != "" {
		value := Value{name, r.value}
		if value.IsNumber() {
			value.JSON, err = addNumbers(r.baseValue, r.value)
		}
		values = append(values, value)
	}
	if r.sum != "" {
		sum, sumErr := addNumbers(r.baseSum, r.sum)
		values, err = append(values, Value{name + ".sum", sum}), cmp.Or(err, sumErr)
	}
	unit := cmp.Or(r.unit, r.baseUnit)
	if unit != "" && unquote(unit) != name {
		values = append(values, Value{name + ".unit", unit})
	}
	for _, other := range r.others {
		values = append(values, Value{name + "." + other.Name, other.JSON})
	}
	return values, err
}

// maxSumDigits bounds the digits on each side of the point in a base value's sum.
const maxSumDigits = 100

// addNumbers returns the exact sum of two JSON numbers. The base may be absent.
func addNumbers(base, number string) (string, error) {
	if base == "" {
		return number, nil
	}
	sum, decimals := new(big.Rat), 0
	for _, text := range []string{base, number} {
		d, _ := parseDecimal(text)
		decimals = max(decimals, len(d.digits)-d.whole)
		if d.whole > maxSumDigits || decimals > maxSumDigits {
			return "", lateErrorf("%w: %.40s has too many digits to be added to a base", ErrLimit, text)
		}
		if d.digits != "" {
			term, _ := new(big.Rat).SetString(text)
			sum.Add(sum, term)
		}
	}
	return sum.FloatString(decimals), nil
}

// firstAbsoluteSecond is where SenML's times start to count from 1970. Those
// below it count from the moment of sending.
const firstAbsoluteSecond = 1 << 28

// when returns the sum of the base time and the time, as a time since 1970.
func (r *record) when() (time.Time, error) {
	var seconds, nanos int64
	for _, text := range [...]string{r.baseTime, r.time} {
		d, _ := parseDecimal(text) // an absent one is 0
		if d.whole > maxSecondDigits {
			return time.Time{}, lateErrorf("%.40s is too large for a time in SenML, which counts seconds", text)
		}
		s, n := d.split()
		seconds, nanos = seconds+s, nanos+n
	}
	return time.Unix(seconds, nanos).UTC(), nil
}

// A pack gathers records into readings: one for each device and time, and
// another whenever a name comes again.
type pack struct {
	readings []packed
	latest   map[packKey]int // index into readings
	names    map[packedName]bool
}

type packKey struct {
	device string
	time   time.Time
}

type packed struct {
	packKey
	position int
	values   []Value
}

type packedName struct {
	reading int
	name    string
}

func (p *pack) add(key packKey, position int, values []Value) {
	i, known := p.latest[key]
	if !known || slices.ContainsFunc(values, func(v Value) bool { return p.names[packedName{i, v.Name}] }) {
		i = len(p.readings)
		p.latest[key] = i
		p.readings = append(p.readings, packed{packKey: key, position: position})
	}
	for _, v := range values {
		p.names[packedName{i, v.Name}] = true
	}
	p.readings[i].values = append(p.readings[i].values, values...)
}

// recordWork is what gathering a record adds to [Batch.Work].
const recordWork = 192

// pack adds the readings of a SenML pack. A fault refuses all of it: a reading
// that lacked one value would stay beside the whole one when the pack is mended.
func (j *job) pack(f *flattener, at piece, m *Message) error {
	gathered, err := j.gather(f, at)
	if err != nil {
		return err
	}
	before := *j.into
	for _, reading := range gathered.readings {
		e, how, err := j.packedEvent(reading, m)
		if err != nil {
			j.into.rollBack(before)
			return err
		}
		j.add(e, how)
	}
	return nil
}

func (j *job) gather(f *flattener, at piece) (*pack, error) {
	gathered := &pack{latest: map[packKey]int{}, names: map[packedName]bool{}}
	separators := splitter{flattener: f}
	var r record
	for n, next := 1, at.start+1; !j.exhausted(); n++ {
		start := separators.skipSeparators(next)
		if start >= at.end-1 {
			return gathered, nil
		}
		err := errNotObject
		if f.text[start] == '{' {
			next, err = f.read(start)
		}
		if err == nil {
			err = cmp.Or(f.overflow, r.read(f.leaves))
		}
		if err == nil {
			err = j.gatherRecord(gathered, &r, start)
		}
		if err != nil {
			return nil, lateErrorf("SenML record %d: %w", n, err)
		}
	}
	return nil, errTooMuchWork
}

var errNoBaseName = lateErrorf("%w: there is no base name (bn)", ErrNoDevice)

func (j *job) gatherRecord(into *pack, r *record, position int) error {
	j.into.Work += recordWork
	if r.value == "" && r.sum == "" && len(r.others) == 0 {
		return nil // it only sets base fields
	}
	device, name := r.names(j.config.Device)
	if device == "" {
		return errNoBaseName
	}
	t, timeErr := r.when()
	values, err := r.values(name)
	if err != nil || timeErr != nil {
		return cmp.Or(err, timeErr)
	}
	for _, v := range values {
		j.into.Work += valueWork + len(v.Name) + len(v.JSON)
	}
	into.add(packKey{device, t}, position, values)
	return nil
}

var errRelativeTime = lateErrorf("%w: SenML with no base time (bt) counts from the moment of sending", ErrNoTime)

func (j *job) packedEvent(reading packed, m *Message) (Event, timing, error) {
	e := Event{Device: reading.device, Time: reading.time, Values: j.Drop(reading.values)}
	slices.SortFunc(e.Values, func(a, b Value) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(e.Values); i++ {
		if e.Values[i].Name == e.Values[i-1].Name {
			return Event{}, 0, repeated(e.Values[i].Name)
		}
	}
	how := ownClock
	if reading.time.Unix() < firstAbsoluteSecond {
		if m.Sent.IsZero() {
			return Event{}, 0, errRelativeTime
		}
		e.stamp(m, reading.position)
		e.Time = e.Time.Add(reading.time.Sub(time.Unix(0, 0)))
		how = noClock
	}
	if !j.rightClock(e.Time, m.Sent) {
		if m.Sent.IsZero() {
			return Event{}, 0, CheckClock(e.Time, m.Sent)
		}
		e.stamp(m, reading.position)
		seconds := float64(reading.time.Unix()) + float64(reading.time.Nanosecond())/1e9
		e.keep(ClaimedTime, strconv.FormatFloat(seconds, 'f', -1, 64))
		how = wrongClock
	}
	err := e.fit()
	return e, how, err
}
