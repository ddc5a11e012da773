package function

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/telemetry"
)

// fold does one run of the folder, whatever its payload.
func fold(a *app.App, m *meter) (rawHandler, error) {
	store, err := a.Telemetry()
	return func(ctx context.Context, _ []byte) ([]byte, error) {
		ctx, cancel := before(ctx, Margin)
		defer cancel()
		readBefore := a.Writer.Cost().ReadUnits
		folded, err := store.Fold(ctx, telemetry.FoldOptions{})
		for _, damage := range folded.Damage {
			m.log.WarnContext(ctx, "a damaged item was passed over", "cause", damage)
		}
		m.emit(ctx, "fold",
			count("FoldedPages", folded.Pages),
			count("FoldedReadings", folded.Readings),
			count("Chunks", folded.Chunks),
			count("WaitingNodes", folded.WaitingNodes),
			count("DamagedItems", folded.DamagedItems),
			flag("KeptUp", folded.KeptUp),
			flag("RosterComplete", folded.RosterComplete),
			metric{"ReadUnits", a.Writer.Cost().ReadUnits - readBefore},
		)
		if err != nil {
			return nil, err
		}
		return json.Marshal(folded)
	}, err
}

func flag(name string, set bool) metric {
	if set {
		return count(name, 1)
	}
	return count(name, 0)
}
