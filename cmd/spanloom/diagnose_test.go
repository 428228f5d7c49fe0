package main

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/spanloom/spanloom/evidence"
)

// requests returns flows with consecutive numbers, which take so many seconds.
func requests(first, count, seconds int) (lines string) {
	for i := range count {
		lines += spanLine(first+i, seconds, 0)
	}
	return lines
}

func TestDiagnoseAndBaselineLearnFromAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"healthy.json": requests(1, 20, 1), "slow.json": requests(21, 10, 9), "one.json": requests(40, 1, 4),
		"failed.json": spanLine(41, 1, 2), "ignore.yaml": "incidents: {ignore: [{kind: slow}]}",
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run := func(args string, status int, says ...string) []byte {
		t.Helper()
		var out bytes.Buffer
		if got := execute(t.Context(), strings.Fields(args), strings.NewReader(""), &out, &out); got != status {
			t.Errorf("%s exited with %d: %s", args, got, &out)
		}
		for _, text := range says {
			if !strings.Contains(out.String(), text) {
				t.Errorf("%s does not say %q:\n%s", args, text, &out)
			}
		}
		return out.Bytes()
	}
	if out := run("diagnose healthy.json", 0, "No incident in 20 requests."); bytes.Contains(out, []byte("failed")) {
		t.Errorf("with no failure it wrote %s", out)
	}
	run("diagnose one.json failed.json", 0, "No incident in 2 requests.", "But 1 request had a span that failed.")
	run("diagnose slow.json healthy.json", 0, "1 incident in 30 requests.", "Since 10:00:00 UTC, `generate` in unknown_service takes 9", "example")
	run("diagnose absent.json healthy.json slow.json", 1, "absent.json", "1 incident")
	run("diagnose -c ignore.yaml healthy.json slow.json", 0, "0 incidents in 30 requests, and 1 ignored fault.", "left out by incidents.ignore: `generate`")
	run("diagnose", 2)
	if out := run("diagnose --json healthy.json", 0); len(out) > 0 {
		t.Errorf("with no incident it wrote %s", out)
	}
	var in evidence.Incident
	if err := json.Unmarshal(run("diagnose --json healthy.json slow.json", 0), &in); err != nil || in.Flows != 10 || in.State != evidence.IncidentOpen {
		t.Errorf("got %+v, %v", in, err)
	}
	run("assemble --baseline healthy.json one.json", 0, `"reasons":["unusual"]`, `"normal_flows":20`, `"findings":[{"code":"regression"`)
}
