package convention

import (
	"reflect"
	"slices"
	"testing"

	"github.com/spanloom/spanloom/internal/span"
	fixture "github.com/spanloom/spanloom/internal/testing/otlpfixture"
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

func TestAKeyListChangesNoAnswerOnTheWire(t *testing.T) {
	for key := range keys {
		for _, value := range []any{503, true, "length"} {
			s := fixture.Span("any", "unknown", 1, key, value, "gen_ai.request.model", "m")
			for _, attrs := range []int{2, 3} {
				s.Attributes = s.Attributes[:attrs]
				plain, listed := fixture.View(t, s), fixture.ListedView(t, s)
				if !reflect.DeepEqual(ReadModelCall(listed), ReadModelCall(plain)) || FailedWithoutStatus(listed) != FailedWithoutStatus(plain) {
					t.Fatalf("%s: %v is read differently", key, value)
				}
			}
		}
	}
}
