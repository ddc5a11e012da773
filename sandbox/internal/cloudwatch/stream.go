package cloudwatch

import "time"

// streamPoints answers for Kinesis, with the present age of the oldest unfinished record.
// Its one point has the present second, where AWS would give a past minute.
func (s service) streamPoints(w window, stat metricStat) (map[time.Time]float64, error) {
	m := stat.Metric
	if m.MetricName != "GetRecords.IteratorAgeMilliseconds" || stat.Stat != "Maximum" {
		return nil, invalid("the sandbox has only a stream's greatest age, not the %s of %s", stat.Stat, m.MetricName)
	}
	if len(m.Dimensions) != 1 || m.Dimensions[0].Name != "StreamName" {
		return nil, nil
	}
	stream := s.kinesis.Stream(m.Dimensions[0].Value)
	now := time.Now().Truncate(time.Second)
	_, inWindow := w.point(now, stat.Period)
	if stream == nil || !inWindow {
		return nil, nil
	}
	return map[time.Time]float64{now: float64(stream.Usage().OldestAge.Milliseconds())}, nil
}
