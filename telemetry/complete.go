package telemetry

import "context"

// RosterComplete reports whether [Store.ExportPart], [Store.Fleet] and
// [Store.Devices] can now answer without a scan of the whole table.
func (s *Store) RosterComplete(ctx context.Context) (bool, error) {
	state, err := s.readControl(ctx)
	return state.rosterComplete(), err
}
