// Package memory divides limits.memory among the parts of an instance.
//
// [Divide] is the one place that does so. Half of the working heap is shared out for steady use. The other half
// is for garbage, because near its goal the collector takes all the CPU. One large job at a time may use that half.
package memory

import (
	"fmt"

	"github.com/spanloom/spanloom/internal/format/textio"
	"github.com/spanloom/spanloom/internal/text/bytesize"
)

const (
	// programBytes is the binary's own code and data, once they are in use.
	programBytes = 40 << 20
	// fixedBytes is the heap that any instance needs: the runtime, tables, Badger's
	// memtables, and one record, one routing worker and one step of a shard.
	fixedBytes = 10 << 20

	// leastLimit leaves a large job room for a few records of the largest size.
	leastLimit = 96 * bytesize.MiB
	// leastTraces is room for the traces that one record can open, and leastTracesPerShard is one shelf more.
	leastTraces, leastTracesPerShard = 1 << 20, 32 << 10
)

// Plan holds the shares of limits.memory, in bytes.
type Plan struct {
	Limit int

	// Outside the heap.
	Program int
	Mapped  int // pages of Badger's files
	Margin  int // by which the heap passes its limit while the collector catches up

	// The heap, of which the garbage collector is told as [Plan.Heap].
	Fixed   int
	Clients int // the shards' Kafka clients, if this instance is given all the shards
	Large   int // garbage, or one large job: see [Turn]

	Fetched   int // compressed records on their way from Kafka: see [Plan.Fetch]
	Unpacked  int // span records that wait decompressed for the router
	Routed    int // routed spans: half while they are packed, and half until Kafka has them
	Work      int // for routing workers and steps of shards, beyond the first of each
	Outboxes  int // what the shards have yet to commit
	Blocks    int // held spans that the shards keep unpacked
	Receiver  int
	Incidents int // what the incident stage knows, and the tallies that wait for it
	Viewer    int
	Samples   int // of GPUs
	Traces    int // open traces, and the index of those at rest
}

// Divide returns the plan for an instance of a deployment with so many shards. The limit must pass [Check].
func Divide(limit bytesize.Size, shards int) Plan {
	p := Plan{Limit: int(limit), Program: programBytes, Fixed: fixedBytes}
	p.Mapped, p.Margin = p.Limit/64, p.Limit/32
	// Each client knows every partition of the shard topic and of the journal, so this is quadratic.
	p.Clients = shards * (128<<10 + 1000*shards)
	working := p.Heap() - p.Clients
	p.Large = working / 2

	steady := working - p.Large - p.Fixed
	left := steady
	take := func(parts int) int {
		left -= steady / parts
		return steady / parts
	}
	p.Viewer = take(4)
	p.Unpacked = take(8)
	p.Routed, p.Work, p.Receiver, p.Samples = take(16), take(16), take(16), take(16)
	p.Fetched, p.Outboxes, p.Blocks = take(32), take(32), take(32)
	// The incident stage gives up to half of its share to traces, where many shards leave them too little.
	p.Incidents = max(min(steady/8, left-leastForTraces(shards)), steady/16)
	p.Traces = left - p.Incidents
	return p
}

func leastForTraces(shards int) int { return leastTraces + shards*leastTracesPerShard }

// Heap returns the garbage collector's soft limit.
func (p Plan) Heap() int { return p.Limit - p.Program - p.Mapped - p.Margin }

// Fetch returns the size of one fetch. The router has two in flight and one waiting, and the shards share a fourth.
func (p Plan) Fetch() int { return min(p.Fetched/4, 32<<20) }

// ViewerTraffic returns the part of the viewer's share that is for a query of the traffic figures.
func (p Plan) ViewerTraffic() int { return p.Viewer / 4 }

// ViewerIndex returns the rest of that share, which is for the index of flows and incidents.
func (p Plan) ViewerIndex() int { return p.Viewer - p.ViewerTraffic() }

// LargestInput returns what one request, record or batch may unpack to. Unpacking takes twice that for a moment.
func (p Plan) LargestInput() int { return p.Large / 2 }

// LargestRecord is [Plan.LargestInput] within the limit of the format.
func (p Plan) LargestRecord() int { return min(p.LargestInput(), textio.MaxRecordBytes) }

// Check refuses a limit that an instance could not keep, and names the least that it could.
func Check(limit bytesize.Size, shards int) error {
	fits := func(limit bytesize.Size) bool {
		return limit >= leastLimit && Divide(limit, shards).Traces >= leastForTraces(shards)
	}
	if fits(limit) {
		return nil
	}
	if fits(leastLimit) {
		return fmt.Errorf("limits.memory is %s and must be at least %s", limit, leastLimit)
	}
	least := leastLimit
	for !fits(least) {
		least += bytesize.MiB
	}
	return fmt.Errorf("limits.memory is %s and must be at least %s, since one instance may be given all %d shards", limit, least, shards)
}
