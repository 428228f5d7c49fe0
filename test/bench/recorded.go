//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/format/spanfile"
	"github.com/spanloom/spanloom/internal/span/interpret"
	"github.com/spanloom/spanloom/internal/testing/traffic"
)

// recording is the spans of a file, batched as the generator's are.
type recording struct {
	records  []*tracepb.TracesData
	spans    []*tracepb.Span
	meanings []meaning // beside spans
	extent
}

// recorded repeats a file of spans without links, each time under fresh trace ids and after the last.
func recorded(path string) kind {
	return kind{"Recorded spans", func(ctx context.Context, k *broker, spans int) (input, error) {
		r, err := readRecording(path)
		if err != nil {
			return input{}, fmt.Errorf("-recording: %w", err)
		}
		in, o := input{topic: k.name()}, usualOptions(spans)
		log.Printf("writing %d spans", spans)
		err = k.createTopic(ctx, in.topic)
		// A round is written within window.settle, so that no flow is judged before it is whole.
		const roundTime = 8 * time.Second
		rounds := (spans + len(r.spans) - 1) / len(r.spans)
		at := time.Now().Add(-time.Duration(rounds+2) * roundTime)
		for round := 0; round < rounds && err == nil; round++ {
			r.renew(uint32(round))
			bySpanloom, byCollector := r.wanted(o.Slow)
			in.spans += len(r.spans)
			in.wanted, in.sampled = append(in.wanted, bySpanloom...), append(in.sampled, byCollector...)
			var records []*kgo.Record
			for _, data := range r.records {
				value, _ := proto.Marshal(data) // it was unmarshalled
				at = at.Add(roundTime / time.Duration(len(r.records)))
				records = append(records, &kgo.Record{Topic: in.topic, Value: value, Timestamp: at})
			}
			err = k.client.ProduceSync(ctx, records...).FirstErr()
		}
		return in, err
	}}
}

func readRecording(path string) (*recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	var all tracepb.TracesData
	var faults []error
	err = spanfile.Read(file, func(request []byte) error { return proto.UnmarshalOptions{Merge: true}.Unmarshal(request, &all) },
		func(err error) { faults = append(faults, err) })
	r := &recording{}
	room := 0
	for _, resource := range all.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for part := range slices.Chunk(scope.GetSpans(), usualOptions(0).RecordSpans) {
				room -= len(part)
				if room < 0 {
					r.records, room = append(r.records, &tracepb.TracesData{}), usualOptions(0).RecordSpans-len(part)
				}
				last := r.records[len(r.records)-1]
				last.ResourceSpans = append(last.ResourceSpans, &tracepb.ResourceSpans{
					Resource: resource.GetResource(), ScopeSpans: []*tracepb.ScopeSpans{{Scope: scope.GetScope(), Spans: part}},
				})
				r.spans = append(r.spans, part...)
			}
		}
	}
	var decoder otlp.Decoder
	for _, s := range r.spans {
		r.add(s)
		m, err := meaningOf(&decoder, s)
		r.meanings, faults = append(r.meanings, m), append(faults, err)
	}
	if len(r.spans) == 0 || slices.ContainsFunc(r.spans, func(s *tracepb.Span) bool { return len(s.GetLinks()) > 0 }) {
		faults = append(faults, errors.New("it must have spans, and none with a link"))
	}
	return r, cmp.Or(err, errors.Join(faults...))
}

// renew gives the traces the ids of a round, and moves them past the last one's times.
func (r *recording) renew(round uint32) {
	length := r.end - r.start
	for _, s := range r.spans {
		binary.BigEndian.PutUint32(s.GetTraceId(), round)
		s.StartTimeUnixNano += length
		s.EndTimeUnixNano += length
		for _, event := range s.GetEvents() {
			event.TimeUnixNano += length
		}
	}
}

// wanted returns the traces that Spanloom's default policies keep, and those that the Collector's two do.
// Spanloom also sees the failures that have no status, and takes no wait for latency.
func (r *recording) wanted(slow time.Duration) (bySpanloom, byCollector []traffic.Flow) {
	traces := map[string][]int{}
	for i, s := range r.spans {
		id := hex.EncodeToString(s.GetTraceId())
		traces[id] = append(traces[id], i)
	}
	for _, id := range slices.Sorted(maps.Keys(traces)) {
		flow := traffic.Flow{Origin: id, Traces: []string{id}}
		var all, waiting extent
		failedQuietly := false
		for _, i := range traces[id] {
			s := r.spans[i]
			flow.Spans = append(flow.Spans, id+"/"+hex.EncodeToString(s.GetSpanId()))
			flow.Failed = flow.Failed || s.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR
			failedQuietly = failedQuietly || r.meanings[i].failedQuietly
			all.add(s)
			if r.meanings[i].waits {
				waiting.add(s)
			}
		}
		flow.Slow = all.length() > slow
		if flow.Failed || flow.Slow {
			byCollector = append(byCollector, flow)
		}
		if flow.Failed || failedQuietly || all.length()-waiting.length() > slow {
			bySpanloom = append(bySpanloom, flow)
		}
	}
	return bySpanloom, byCollector
}

// extent is the time from the first start of some spans to their last end.
type extent struct{ start, end uint64 }

func (e *extent) add(s *tracepb.Span) {
	if e.end == 0 {
		e.start = s.GetStartTimeUnixNano()
	}
	e.start, e.end = min(e.start, s.GetStartTimeUnixNano()), max(e.end, s.GetEndTimeUnixNano())
}

func (e *extent) length() time.Duration {
	return time.Duration(e.end - e.start).Truncate(time.Millisecond)
}

// meaning is what a span's attributes say of it, by the table of conventions.
type meaning struct{ waits, failedQuietly bool }

func meaningOf(decoder *otlp.Decoder, s *tracepb.Span) (meaning, error) {
	encoded, _ := proto.Marshal(s) // it was unmarshalled
	decoded, err := decoder.Decode(nil, nil, encoded)
	if err != nil {
		return meaning{}, err
	}
	return meaning{interpret.IsWait(&decoded), interpret.FailedWithoutStatus(&decoded)}, nil
}
