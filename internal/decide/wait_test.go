package decide

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pacegate/pacegate/descriptors"
	"github.com/pacegate/pacegate/internal/evaluate"
)

func TestAHoldLeavesTimeToAnswer(t *testing.T) {
	const ms = time.Millisecond
	line := &evaluate.Line{Line: &descriptors.Line{MaxWait: 2 * time.Second}}
	messages := []*message{{identifiedMessage: &identifiedMessage{Identified: evaluate.Identified{Line: line}}}}
	for deadline, want := range map[time.Duration]time.Duration{20 * ms: 0, 100 * ms: 40 * ms, time.Second: 750 * ms, time.Minute: 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			if got := maxWait(ctx, messages); got != want {
				t.Errorf("with %v left: holds for %v, want %v", deadline, got, want)
			}
		})
	}
}
