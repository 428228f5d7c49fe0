package history

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/output/subscribe"
)

// Incidents holds the latest revision of each incident, in whatever order they come.
// It is safe for concurrent use. The zero value has no limit.
type Incidents struct {
	maxBytes int

	mu      sync.Mutex
	held    map[string]heldIncident
	bytes   int
	horizon time.Time // once it has been full, when the last one that it dropped was published
}

type heldIncident struct {
	*evidence.Incident
	at        position
	published time.Time
	size      int
}

// IncidentList has the open incidents, the newest first, and then the closed ones by their ends.
type IncidentList struct {
	Incidents []*evidence.Incident `json:"incidents"`
	// Open and Matched count the open ones and all, whether listed or not.
	Open    int `json:"open"`
	Matched int `json:"matched"`
}

func (s *Incidents) get(id string) (*evidence.Incident, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h, ok := s.held[id]; ok {
		return h.Incident, nil
	}
	return nil, ErrNoIncident
}

// List returns up to limit incidents, which the caller must not change.
func (s *Incidents) List(limit int) IncidentList {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := IncidentList{Incidents: []*evidence.Incident{}, Matched: len(s.held)}
	for _, h := range s.held {
		list.Incidents = append(list.Incidents, h.Incident)
		if h.State == evidence.IncidentOpen {
			list.Open++
		}
	}
	lastNews := func(i *evidence.Incident) time.Time { return *cmp.Or(i.EndedAt, &i.StartedAt) }
	slices.SortFunc(list.Incidents, func(a, b *evidence.Incident) int {
		return cmp.Or(cmp.Compare(openness(b), openness(a)), lastNews(b).Compare(lastNews(a)), cmp.Compare(a.ID, b.ID))
	})
	list.Incidents = list.Incidents[:min(len(list.Incidents), limit)]
	return list
}

// openness is 1 for an open incident and 0 for a closed one, to sort by.
func openness(i *evidence.Incident) int64 { return boolToInt(i.State == evidence.IncidentOpen) }

func (s *Incidents) add(h heldIncident) error {
	if h.Schema != evidence.IncidentSchema || h.ID == "" || len(h.Suspects) == 0 {
		return ErrBadIncident
	}
	// The page expects lists, as the schema promises. A file that was edited may lack them.
	h.Entrypoints, h.Changes, h.Examples, h.Calls = neverNil(h.Entrypoints), neverNil(h.Changes), neverNil(h.Examples), neverNil(h.Calls)
	h.History.Points = neverNil(h.History.Points)
	s.mu.Lock()
	defer s.mu.Unlock()
	old, known := s.held[h.ID]
	if known && old.Revision > h.Revision || h.published.Before(s.horizon) {
		return nil
	}
	if s.held == nil {
		s.held = map[string]heldIncident{}
	}
	s.held[h.ID] = h
	s.bytes += h.size - old.size
	for s.maxBytes > 0 && s.bytes > s.maxBytes {
		first := slices.MinFunc(slices.Collect(maps.Values(s.held)), func(a, b heldIncident) int {
			return cmp.Or(cmp.Compare(openness(a.Incident), openness(b.Incident)), a.published.Compare(b.published))
		})
		delete(s.held, first.ID)
		s.bytes, s.horizon = s.bytes-first.size, first.published
	}
	return nil
}

func (s *Incidents) read(ctx context.Context, log *subscribe.Log, stretch subscribe.Stretch, heard func()) (room bool, err error) {
	room = true
	err = log.Read(ctx, stretch.Partition, stretch.From, func(record *kgo.Record) bool {
		heard()
		if record.Offset >= stretch.To {
			return false
		}
		room = room && !record.Timestamp.Before(s.oldest())
		name := gjson.GetManyBytes(record.Value, "id", "revision")
		if held, err := s.get(name[0].Str); err == nil && int64(held.Revision) >= name[1].Int() {
			return true // most records are revisions that later ones have replaced
		}
		h := heldIncident{new(evidence.Incident), position{record.Partition, record.Offset}, record.Timestamp, len(record.Value)}
		err := json.Unmarshal(record.Value, h.Incident)
		if err == nil {
			err = s.add(h)
		}
		if err != nil {
			slog.Debug("skipped a record of the incidents topic", "partition", record.Partition, "offset", record.Offset, "cause", err)
		}
		return true
	})
	return room, err
}

func (s *Incidents) retain(held subscribe.Stretch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, h := range s.held {
		if h.at.goneFrom(held) {
			delete(s.held, id)
			s.bytes -= h.size
		}
	}
}

func (s *Incidents) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held, s.bytes, s.horizon = nil, 0, time.Time{}
}

func (s *Incidents) oldest() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.horizon
}
