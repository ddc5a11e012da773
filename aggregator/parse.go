package aggregator

import (
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
)

// MaxChosenFields is how many names [ParseFields] takes.
const MaxChosenFields = 1000

// ParseFields reads lists of names as people type them: with commas between, and
// in double quotes if a name has a comma itself.
func ParseFields(lists []string) (names []string, _ error) {
	for _, list := range lists {
		if strings.TrimSpace(list) == "" {
			continue
		}
		reader := csv.NewReader(strings.NewReader(list))
		reader.TrimLeadingSpace = true
		record, err := reader.Read()
		if err != nil {
			return nil, fmt.Errorf("%w: %.80q is not a list with commas between: %w", ErrInvalid, list, err)
		}
		for _, name := range record {
			if name != "" {
				names = append(names, name)
			}
		}
	}
	if len(names) > MaxChosenFields {
		return nil, fmt.Errorf("%w: a list of %d is too long; the most is %d", ErrInvalid, len(names), MaxChosenFields)
	}
	return names, nil
}

// ParsePercentiles reads lists such as "50,95" or "p99.9".
func ParsePercentiles(lists []string) (percents []float64, _ error) {
	words, err := ParseFields(lists)
	if err != nil {
		return nil, err
	}
	for _, word := range words {
		percent, err := strconv.ParseFloat(strings.Trim(word, "pP% "), 64)
		if err != nil {
			return nil, fmt.Errorf("%w: the percentile %.40q is not a number from 0 to 100", ErrInvalid, word)
		}
		percents = append(percents, percent)
	}
	return percents, checkPercentiles(percents)
}

// ParseConditions applies [ParseCondition] to each text.
func ParseConditions(texts []string) (conditions []Condition, _ error) {
	for _, text := range texts {
		c, err := ParseCondition(text)
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, c)
	}
	return conditions, nil
}
