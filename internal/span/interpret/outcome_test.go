package interpret

import (
	"math"
	"testing"

	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// A span without a list of keys never passes the quick test, and so is the reference.
func TestTheQuickTestChangesNoOutcome(t *testing.T) {
	seen := map[Outcome]bool{}
	values := []string{"200", "499", "500", `"504"`, "1", "true", "abort", "DC", "CancelledError", "GeneratorExit", "notifications/cancelled"}
	for m := range convention.Meaning(math.MaxUint8) {
		for _, key := range m.Keys() {
			for _, value := range values {
				s := spanWith(span.Client, key, value)
				s.Status = span.StatusUnset
				want := OutcomeOf(s)
				seen[want] = true
				s.Keys = &span.KeyList{Names: []string{key}}
				if got := OutcomeOf(s); got != want {
					t.Errorf("%s=%s: outcome %d, want %d", key, value, got, want)
				}
			}
		}
	}
	if !seen[Failed] || !seen[Cancelled] || !seen[Suspended] {
		t.Errorf("the values show only the outcomes %v", seen)
	}
}
