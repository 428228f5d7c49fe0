package convention

import (
	"slices"
	"testing"

	"github.com/spanloom/spanloom/internal/span"
)

func TestAKeyListChangesNoAnswer(t *testing.T) {
	for key := range keys {
		plain := &span.Span{Attrs: span.Attrs{{Key: "unknown"}, {Key: key}}}
		listed := &span.Span{Attrs: plain.Attrs, Keys: &span.KeyList{Names: []string{"unknown", key}}}
		if !slices.Equal(KnownAttrs(listed), KnownAttrs(plain)) {
			t.Errorf("%s: %v, want %v", key, KnownAttrs(listed), KnownAttrs(plain))
		}
		for m := None + 1; int(m) < len(meaningNames); m++ {
			if MayHave(listed, m) != slices.Contains(m.Keys(), key) {
				t.Errorf("%s: MayHave(%s) is %v", key, m, MayHave(listed, m))
			}
		}
	}
}
