package eventfile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hotshard/hotshard/event"
)

// nameValues is for files with a row for each value. It renames each row's value
// after its metric. Rows stay readings of their own: if they were joined, a file
// that is cut or mended would give other readings the second time.
func nameValues(events readings, o Options, parser *event.Parser) readings {
	return func(yield func(event.Event, error) bool) {
		for e, err := range events {
			if err == nil {
				e, err = nameValue(e, o, parser)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

func nameValue(e event.Event, o Options, parser *event.Parser) (event.Event, error) {
	metric, hasMetric := takeValue(&e, o.MetricField)
	value, hasValue := takeValue(&e, o.ValueField)
	name := metric.Text()
	_, taken := e.Get(name)
	var err error
	switch {
	case !hasMetric:
		err = fmt.Errorf("nothing is under %s, which --metric-field names", o.MetricField)
	case !hasValue:
		err = fmt.Errorf("nothing is under %s, which --value-field names", o.ValueField)
	case taken:
		err = fmt.Errorf("the metric %.60q has the name of another column; leave that out with --drop-fields", name)
	default:
		e.Values = parser.Drop(append(e.Values, event.Value{Name: name, JSON: value.JSON}))
		sortValues(e.Values)
		err = e.Validate()
	}
	if err != nil {
		err = fmt.Errorf("the row of %.60q at %s: %w", e.Device, e.Time.Format(time.RFC3339Nano), err)
		return event.Event{}, &RowError{Err: err}
	}
	return e, nil
}

// takeValue removes the value with a name, spelt as loosely as a column's may be.
func takeValue(e *event.Event, name string) (event.Value, bool) {
	i := slices.IndexFunc(e.Values, func(v event.Value) bool { return v.Name == name })
	if i < 0 {
		i = slices.IndexFunc(e.Values, func(v event.Value) bool { return looseName(v.Name) == looseName(name) })
	}
	if i < 0 {
		return event.Value{}, false
	}
	v := e.Values[i]
	e.Values = slices.Delete(e.Values, i, i+1)
	return v, true
}

func sortValues(values []event.Value) {
	slices.SortFunc(values, func(a, b event.Value) int { return strings.Compare(a.Name, b.Name) })
}
