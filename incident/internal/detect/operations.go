package detect

import (
	"cmp"
	"iter"
	"slices"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

// allOperations yields the pools too.
func (d *Detector) allOperations() iter.Seq2[reading.Operation, *operation] {
	return func(yield func(reading.Operation, *operation) bool) {
		for _, table := range [...]map[reading.Operation]*operation{d.operations, d.pools} {
			for op, o := range table {
				if !yield(op, o) {
					return
				}
			}
		}
	}
}

func (d *Detector) tableOf(op reading.Operation) (table map[reading.Operation]*operation, limitName string) {
	if op.Level.Pooled() {
		return d.pools, LimitServices
	}
	return d.operations, LimitOperations
}

// lookup returns nil for an operation that is not known.
func (d *Detector) lookup(op reading.Operation) *operation {
	table, _ := d.tableOf(op)
	return table[op]
}

func (d *Detector) profile(op reading.Operation) *normal.Profile {
	if o := d.lookup(op); o != nil {
		return &o.Profile
	}
	return nil
}

// admit makes room by forgetting the operations that were seen least, so names with ids in them crowd out only each other.
func (d *Detector) admit(op reading.Operation) *operation {
	table, limitName := d.tableOf(op)
	if table[op] == nil {
		d.adoptMigrated(op)
	}
	if o := table[op]; o != nil {
		o.migrated = false
		return o
	}
	forgot := normal.MakeRoom(table, d.scaled(maxOperations), func(a, b reading.Operation) int {
		x, y := table[a], table[b]
		return cmp.Or(reading.CompareBools(x.alarmed(), y.alarmed()),
			cmp.Compare(min(x.flows, normal.Enough), min(y.flows, normal.Enough)), cmp.Compare(x.seen, y.seen), a.Compare(b))
	})
	d.noteLimit(limitName, forgot)
	table[op] = &operation{seen: d.now}
	return table[op]
}

func (o *operation) alarmed() bool {
	return slices.ContainsFunc(o.series[:], func(s *series) bool { return s != nil && s.alarm != nil })
}

// retire moves to the past those values of some operations that are no longer recent.
func (d *Detector) retire(ops map[reading.Operation]bool) {
	if len(ops) == 0 {
		return
	}
	crowded := d.observations() > d.scaled(maxObservations)
	d.noteLimit(LimitValues, crowded)
	for op := range ops {
		o := d.lookup(op)
		if o == nil { // it has made room for another
			continue
		}
		for m, s := range o.series {
			if s != nil {
				s.added = nil
				o.retire(reading.Measure(m), crowded)
			}
		}
	}
}

// observations counts the recent values of all series.
func (d *Detector) observations() (n int) {
	for _, o := range d.allOperations() {
		for _, s := range o.series {
			if s != nil {
				n += len(s.recent)
			}
		}
	}
	return n
}
