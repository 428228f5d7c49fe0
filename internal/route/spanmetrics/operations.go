package spanmetrics

import "github.com/spanloom/spanloom/internal/span"

// recentOperations remembers the series of the last spans' durations. Every span has one, and to find
// it here costs a third of building its key. Each operation has one slot, which it may lose to another.
type recentOperations [128]recentOperation

type recentOperation struct {
	service string
	name    []byte
	kind    span.Kind
	status  span.Status
	*pending
}

// durations returns the series in which a span's duration is counted.
func durations[T string | []byte](b *Batch, service string, name T, kind span.Kind, status span.Status) *pending {
	if len(name) == 0 || len(name) > maxLabelBytes {
		return b.pending(durationKey(b.key, service, name, kind, status))
	}
	if b.operations == nil {
		b.operations = new(recentOperations)
	}
	hash := 31*len(service) + 7*len(name) + int(name[len(name)-1]) + 3*int(name[len(name)/2]) + 17*int(kind) + 59*int(status)
	op := &b.operations[hash%len(b.operations)]
	if op.kind != kind || op.status != status || op.service != service || string(op.name) != string(name) {
		op.service, op.name, op.kind, op.status = service, append(op.name[:0], name...), kind, status
		op.pending = b.pending(durationKey(b.key, service, name, kind, status))
	}
	return b.list(op.pending)
}

func durationKey[T string | []byte](reuse key, service string, name T, kind span.Kind, status span.Status) key {
	k := with(with(newKey(reuse, spanDuration), service), name)
	return with(with(k, kindLabels[kind]), statusLabels[status])
}
