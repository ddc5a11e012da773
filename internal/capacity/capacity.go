// Package capacity holds DynamoDB's arithmetic of capacity units.
package capacity

// WriteUnitBytes is the size of the largest item that takes one write unit.
const WriteUnitBytes = 1024

// WriteUnits returns what it costs to put or to delete an item of some size.
func WriteUnits(bytes int) int { return max(1, (bytes+WriteUnitBytes-1)/WriteUnitBytes) }
