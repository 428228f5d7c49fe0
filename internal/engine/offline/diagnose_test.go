package offline_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/spanloom/spanloom/internal/engine/enginetest"
	"github.com/spanloom/spanloom/internal/engine/offline"
	"github.com/spanloom/spanloom/internal/route/redact"
	"github.com/spanloom/spanloom/tailsample"
)

// requests returns a file of requests, one a second from a given one on. Each has what describe gives it: more fields of its span, and a log record's.
func requests(from, to int, describe func(n int) (span, record string)) *bytes.Buffer {
	var file bytes.Buffer
	for n := from; n < to; n++ {
		start := (1_800_000_000 + int64(n)) * 1e9
		ids := fmt.Sprintf(`"traceId":"%032x","spanId":"%016x"`, n+1, n+1)
		span, record := describe(n)
		fmt.Fprintf(&file, `{"resourceSpans":[{"scopeSpans":[{"spans":[{%s,"name":"ask","kind":2,"startTimeUnixNano":"%d","endTimeUnixNano":"%d"%s}]}]}]}`+"\n", ids, start, start+1e8, span)
		if record != "" {
			fmt.Fprintf(&file, `{"resourceLogs":[{"scopeLogs":[{"scope":{"name":"shop"},"logRecords":[{%s,"timeUnixNano":"%d",%s}]}]}]}`+"\n", ids, start, record)
		}
	}
	return &file
}

// diagnose returns every revision that some files give, as JSON, with redaction under a key.
func diagnose(t *testing.T, files ...*bytes.Buffer) string {
	t.Helper()
	e := enginetest.New(t, 1, tailsample.DefaultConfig())
	var err error
	e.Rules, err = redact.New(redact.DefaultConfig(), bytes.Repeat([]byte("k"), 32))
	if err != nil {
		t.Fatal(err)
	}
	var recording offline.Recording
	for _, file := range files {
		if err := recording.Read(file, func(err error) { t.Error(err) }); err != nil {
			t.Fatal(err)
		}
	}
	found, err := recording.Diagnose(e, e.StageSettings(nil, 0))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(found.Revisions)
	return string(text)
}

func TestAnIncidentShowsNoPlantedText(t *testing.T) {
	for want, describe := range map[string]func(n int) (string, string){
		`only where tenant is [0-9a-f]{16} `: func(n int) (string, string) {
			span := fmt.Sprintf(`,"attributes":[{"key":"tenant","value":{"stringValue":"canary-%c"}}]`, 'a'+n%3)
			if n >= 100 && n%3 == 0 {
				span += `,"status":{"code":2,"message":"canary"}`
			}
			return span, ""
		},
		"logs at `ERROR shop#[0-9a-f]{4}`": func(n int) (string, string) {
			span := fmt.Sprintf(`,"attributes":[{"key":"note","value":{"stringValue":"canary %d"}}]`, n)
			if n >= 100 {
				return span, fmt.Sprintf(`"severityNumber":17,"body":{"stringValue":"canary has no cart: %d"}`, n)
			}
			return span, fmt.Sprintf(`"severityNumber":9,"body":{"stringValue":"cart of canary loaded in %d ms"}`, n)
		},
	} {
		said := diagnose(t, requests(0, 200, describe))
		if !regexp.MustCompile(want).MatchString(said) || strings.Contains(said, "canary") {
			t.Errorf("want %q and no canary in %s", want, said)
		}
	}
}

func TestAGapIsASilenceOnlyWithinAFile(t *testing.T) {
	plain := func(int) (string, string) { return "", "" }
	if said := diagnose(t, requests(0, 800, plain), requests(1100, 1130, plain)); said != "null" {
		t.Errorf("two files gave %s", said)
	}
	whole := requests(0, 800, plain)
	whole.Write(requests(1100, 1130, plain).Bytes())
	if said := diagnose(t, whole); !strings.Contains(said, "served no requests; it normally serves 1 a second") {
		t.Errorf("one file gave %s", said)
	}
}
