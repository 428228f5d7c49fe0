package incident

import (
	"maps"
	"slices"

	"github.com/spanloom/spanloom/incident/internal/detect"
)

// Limit is one that makes the stage see less, by the name that its metric has.
type Limit string

var limitEffects = map[Limit]string{
	detect.LimitOperations:     "there are too many operations, so the rarest are tested only as a part of their service",
	detect.LimitServices:       "there are too many services, pods and hosts, so the rarest are not tested",
	detect.LimitValues:         "there is too little memory for the recent values, so a weak fault of a busy operation may be missed",
	detect.LimitRoutes:         "there are too many addresses and queues, so a service that stops answering may be named only by its address",
	detect.LimitDepartures:     "too many measures depart from normal at once, so further ones are not followed",
	detect.LimitFlowSpans:      "a flow has too many spans to be sampled, so its faults open no incident",
	detect.LimitFlowOperations: "a flow has too many operations, so its last ones are not tested",
}

// Limits returns every limit that the stage can report.
func Limits() []Limit { return slices.Sorted(maps.Keys(limitEffects)) }

// Effect says what the limit costs.
func (l Limit) Effect() string { return limitEffects[l] }
