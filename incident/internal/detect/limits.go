package detect

import "slices"

// The sizes of the tables that grow with a deployment. With less memory than fullBytes they shrink in proportion.
const (
	// maxOperations is how many operations have a normal, and also how many pools.
	maxOperations = 2048
	// maxHeldSteps is about a minute of the fullest sample.
	maxHeldSteps = 12_288
	// maxObservations bounds the recent values of all series. Beyond it the busy ones keep fewer.
	maxObservations = 400_000
	maxRoutes       = 4096
	maxUsers        = 1024
	// fullBytes is what those take when they are full, with the shards' copy of normal and the saved state.
	fullBytes = 22 << 20
)

// The sizes of the small tables.
const (
	maxSites        = 4096
	maxServiceCalls = 4096
	maxEnvironments = 64
	maxKept         = 4096
)

// The limits that make the detector see less. Each is reported when it is reached.
const (
	LimitOperations     = "operations"
	LimitServices       = "services"
	LimitValues         = "values"
	LimitRoutes         = "addresses"
	LimitDepartures     = "departures"
	LimitFlowSpans      = "flow_spans"
	LimitFlowOperations = "flow_operations"
)

// scaled returns a table's size within the detector's memory.
func (d *Detector) scaled(full int) int {
	if d.MemoryBytes == 0 || d.MemoryBytes >= fullBytes {
		return full
	}
	return max(int(int64(full)*int64(d.MemoryBytes)/fullBytes), 1)
}

func (d *Detector) noteLimit(name string, reached bool) {
	if reached && !slices.Contains(d.reached, name) {
		d.reached = append(d.reached, name)
	}
}
