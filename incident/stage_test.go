package incident

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/spanloom/spanloom/evidence"
)

const epoch = 1_800_000_000_000

func add(t *testing.T, s *Stage, offset, clock int64) {
	t.Helper()
	c := NewCollector(1)
	c.Count(&evidence.Packet{Revision: 1, Findings: []evidence.Finding{{Cause: evidence.NewCause("timeout", "api", "GET", "", "")}}}, time.UnixMilli(epoch))
	if err := s.Add(offset, TallyKey(epoch+clock), c.Flush()); err != nil {
		t.Fatal(err)
	}
}

func advance(t *testing.T, s *Stage, clock int64, want int) {
	t.Helper()
	if out, err := s.Advance(epoch + clock); out.Taken != want || err != nil || s.Clock != epoch+clock {
		t.Fatalf("at %d it took %d tallies, want %d; its clock is %d; error %v", clock, out.Taken, want, s.Clock-epoch, err)
	}
}

func TestEachTallyIsTakenOnceThroughARestart(t *testing.T) {
	clocks := []int64{5000, 90_000, 10_000, 60_000, 95_000} // one shard is ahead of the other
	s := NewStage(Settings{})
	for offset, clock := range clocks {
		add(t, s, int64(offset), clock)
	}
	advance(t, s, 60_000, 3)

	restored, err := DecodeStage(s.Encode(), Settings{})
	if err != nil || restored.Next != 1 {
		t.Fatalf("got %+v, %v; want it to go on at the first tally that waits", restored, err)
	}
	for offset := restored.Next; offset < int64(len(clocks)); offset++ {
		add(t, restored, offset, clocks[offset])
	}
	advance(t, restored, 100_000, 2)
	add(t, restored, 5, 99_000)
	advance(t, restored, 105_000, 1) // it was late
}

func TestAShardThatStandsStillCannotFillMemory(t *testing.T) {
	s := NewStage(Settings{MemoryBytes: 64 << 20})
	for n := int64(0); !s.Full(); n++ {
		_ = s.Add(n, TallyKey(epoch+n), make([]byte, MaxTallyBytes))
	}
	if out, _ := s.Advance(0); s.Full() || out.Taken == 0 {
		t.Errorf("it took %d tallies, and holds %d bytes", out.Taken, s.pendingBytes)
	}
}

func TestStoredState(t *testing.T) {
	stored, err := os.ReadFile("testdata/stage.v1")
	if err != nil {
		t.Fatal(err)
	}
	if s, err := DecodeStage(stored, Settings{}); err != nil || s.Clock != epoch+60_000 || s.Next != 1 {
		t.Errorf("got %+v, %v", s, err)
	}
	for n := range stored {
		if _, err := DecodeStage(stored[:n], Settings{}); err == nil {
			t.Errorf("its first %d bytes pass for a state", n)
		}
	}
	if _, err := DecodeStage([]byte{stageVersion + 1}, Settings{}); !errors.Is(err, ErrNewer) {
		t.Errorf("a later version gave %v", err)
	}
}
