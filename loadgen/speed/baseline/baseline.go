// Package baseline holds the programs that a team would write without hotshard,
// and the schema that they share.
package baseline

// A Reading is one event and one item. The item's sort key is Time in decimal.
type Reading struct {
	Device   string  `json:"deviceId" dynamodbav:"pk"`
	Time     int64   `json:"ts" dynamodbav:"-"`
	Temp     float64 `json:"temp" dynamodbav:"temp"`
	Humidity float64 `json:"humidity" dynamodbav:"humidity"`
	Battery  float64 `json:"battery" dynamodbav:"battery"`
	RSSI     float64 `json:"rssi" dynamodbav:"rssi"`
}
