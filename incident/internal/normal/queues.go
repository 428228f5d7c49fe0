package normal

import (
	"cmp"

	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/span"
)

const maxQueues = 1024

// Queues has those whose messages are normally consumed, each with the number by which its consumed messages lead the others.
type Queues map[span.Queue]int64

// Learn counts a flow's messages.
func (q Queues) Learn(f *reading.Flow) {
	for _, m := range f.Messages {
		lead, known := q[m.Queue]
		switch {
		case m.Taken && !known:
			MakeRoom(q, maxQueues, func(a, b span.Queue) int { return cmp.Or(cmp.Compare(q[a], q[b]), cmp.Compare(a, b)) })
			q[m.Queue] = 1
		case m.Taken:
			q[m.Queue] = min(lead+1, memory)
		case lead > 1:
			q[m.Queue]--
		default:
			delete(q, m.Queue)
		}
	}
}
