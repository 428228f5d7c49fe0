package config

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spanloom/spanloom/internal/text/bytesize"
)

func load(text string, environ ...string) (Config, error) {
	return parse("c.yaml", []byte(text), environ, nil)
}

func TestLaterSourcesWin(t *testing.T) {
	got, err := parse("c.yaml", []byte("\ufeff---\r\n"+`
window: {settle: 3s, patience: 0, hold: 1h}
kafka:
  brokers: file:9092
  shards: "8"
  gpu_topics: []
  tls:
limits: {memory: 1GiB}
`), []string{
		"SPANLOOM_WINDOW_HOLD=2h", "SPANLOOM_KAFKA_SPAN_TOPICS=a, b", "SPANLOOM_KAFKA_BROKERS=variable:9092", "SPANLOOM_NAME=007", "SPANLOOM_LIMITS_DISK=",
		"SPANLOOM_KAFKA_SASL_MECHANISM=plain", "SPANLOOM_KAFKA_SASL_USERNAME=null", "SPANLOOM_KAFKA_SASL_PASSWORD=[a: #=b",
		"HOME=/", "SPANLOOM_CONFIG=c.yaml", "SPANLOOM_TEST_KAFKA=apache", "SPANLOOM_PORT=tcp://10.0.0.1:8480", "SPANLOOM_SERVICE_HOST=10.0.0.1",
		"SPANLOOM_SERVICE_PORT_HTTP=8480", "SPANLOOM_PORT_8480_TCP_ADDR=10.0.0.1", "SPANLOOM_KAFKA_PORT=tcp://10.0.0.2:9092",
	}, []func(*Config){func(c *Config) { c.Kafka.Brokers = []string{"flag:9092"} }})

	want := Default()
	want.Name, want.Limits.Memory = "007", bytesize.GiB
	want.Window.Settle, want.Window.Patience, want.Window.Hold = 3*time.Second, 0, 2*time.Hour
	want.Kafka.Brokers, want.Kafka.Shards, want.Kafka.SpanTopics, want.Kafka.GPUTopics = []string{"flag:9092"}, 8, []string{"a", "b"}, []string{}
	want.Kafka.SASL.Mechanism, want.Kafka.SASL.Username, want.Kafka.SASL.Password = "plain", "null", "[a: #=b"
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
	}
}

func TestPoliciesReplaceTheDefaults(t *testing.T) {
	fromFile, err := load("sampling:\n  policies:\n    - &slow {name: a, type: latency, latency: {threshold_ms: 7}}\n    - {name: b, <<: *slow}\n")
	if p := fromFile.Sampling.Policies; err != nil || len(p) != 2 || p[1].Name != "b" || p[1].Type != "latency" {
		t.Fatalf("got %+v, %v", p, err)
	}
	const latency = `"type": "latency", "latency": {"threshold_ms": 7}}`
	fromVariable, err := load("", `SPANLOOM_SAMPLING_POLICIES=[{"name": "a", `+latency+`, {"name": "b", `+latency+`]`)
	if err != nil || !reflect.DeepEqual(fromFile, fromVariable) {
		t.Errorf("the variable gave %+v, %v", fromVariable.Sampling, err)
	}
}

func TestFaults(t *testing.T) {
	for _, c := range []struct{ text, variable, want string }{
		{text: "window:\n  setle: 5s", want: `c.yaml:2: unknown key "setle" in window; did you mean settle?`},
		{text: "brokers: [a:1]", want: "did you mean kafka.brokers?"},
		{text: "sampling:\n  policies:\n    - {name: a, type: latency, latency: {treshold_ms: 1}}", want: `c.yaml:3: unknown key "treshold_ms" in sampling.policies[0].latency; did you mean threshold_ms?`},
		{text: "sampling: {decision_wait: 10s}", want: `"decision_wait" in sampling; it is the Collector's: use window.settle`},
		{text: "processors: {tail_sampling: {}}", want: "put only the policies of tail_sampling under sampling"},
		{text: "sampling: {rules: []}", want: `unknown key "rules" in sampling; it takes policies`},
		{text: "window: {settle: 10}", want: `window.settle is "10": want a duration with its unit`},
		{text: "kafka: {shards: 2.5}", want: `kafka.shards is "2.5": want a whole number`},
		{text: "limits: {disk: lots}", want: "want a size such as"},
		{text: "name: a\nname: b", want: "c.yaml:2: name is already set on line 1"},
		{text: "window: 5s", want: "window must hold keys"},
		{text: "kafka:\n  brokers: {a: 1}", want: "kafka.brokers must be a list"},
		{text: "name: a\n---\nname: b", want: "c.yaml: line 3: a second YAML document"},
		{text: "window:\n\tsettle: 1s", want: "c.yaml: line 2: found character that cannot start any token (line 2 is indented with a tab"},
		{text: "```yaml\nname: a\n```", want: "line 1 is a Markdown fence"},
		{text: "name:\u00a0a\nkafka: {}", want: "line 1 has a no-break space"},
		{text: "\nwindow:\n  hold: 1s", want: "c.yaml:3: window.hold is 1s and must be at least 10s"},
		{text: "kafka: {kept_spans_topic: otlp_spans}", want: "each needs a topic of its own"},
		{text: "kafka: {span_topics: [spanloom.shards]}", want: "an internal topic"},
		{text: "window: &w {<<: *w}", want: "does an alias refer to itself?"},
		{text: "incidents: {ignore: [{service: a, until: tomorrow}]}", want: `c.yaml:1: incidents.ignore[0].until is "tomorrow": want a date and a time, such as`},
		{text: "incidents:\n  ignore:\n    - service: *-worker", want: "c.yaml: line 3: a value starts with *"},
		{text: "incidents: {alertmanager: 'http://a'}", want: "it takes url, url_file"},
		{text: "log: {level: loud}", want: `log.level is "loud": want debug, info, warn or error`},
		{variable: "SPANLOOM_WINDOW_SETTLE=soon", want: `SPANLOOM_WINDOW_SETTLE: window.settle is "soon"`},
		{variable: "SPANLOOM_KAFKA_SHARDS=-1", want: "SPANLOOM_KAFKA_SHARDS: kafka.shards is -1"},
		{variable: "SPANLOOM_BROKERS=a:1", want: "did you mean SPANLOOM_KAFKA_BROKERS?"},
	} {
		if _, err := load(c.text, c.variable); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q %s\ngave %v\nwant %s", c.text, c.variable, err, c.want)
		}
	}
}

func TestAllFaultsComeAtOnce(t *testing.T) {
	_, err := load("nam: a\nwindow: {settle: x}\nkafka: {shards: -1, start: now}", "SPANLOOM_LOG_LEVEL=loud")
	if n := len(flatten(err)); n != 5 {
		t.Errorf("got %d faults, want 5:\n%v", n, err)
	}
}

func TestAMistypedEntryHasOneFault(t *testing.T) {
	_, err := load("incidents: {ignore: [{servce: a}]}")
	if n := len(flatten(err)); n != 1 {
		t.Errorf("got %d faults, want 1:\n%v", n, err)
	}
}

func TestTimesAsPeopleWriteThem(t *testing.T) {
	want := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"2027-03-01", "'2027-03-01'", "2027-03-01 00:00", "'2027-03-01 00:00:00'", "2027-03-01T00:00:00", "2027-03-01T00:00Z", "2027-03-01T01:00:00+01:00",
		"2027-03-01 00:00:00Z", "2027-03-01T01:00:00+0100",
	} {
		c, err := load("incidents:\n  ignore:\n    - until: " + text)
		if err != nil || !c.Incidents.Ignore[0].Until.Equal(want) {
			t.Errorf("%s gave %v, %v", text, c.Incidents.Ignore, err)
		}
	}
}

func TestNoticesWithoutIncidentsGetAWarning(t *testing.T) {
	c, err := load("incidents:\n  webhook: {url: 'http://chat'}\n  enabled: false")
	if err != nil || !strings.Contains(fmt.Sprint(c.Warnings), "c.yaml:3: incidents.enabled is false") {
		t.Errorf("got %v, %v", c.Warnings, err)
	}
}

func TestSecretsStayHidden(t *testing.T) {
	const login = "kafka:\n  sasl: {mechanism: PLAIN, username: u, "
	for _, text := range []string{
		login + "password: hunter2}", login + "password: [hunter2]}", login + "password:hunter2}", login + "pasword: hunter2}",
		login + "password: *hunter2}", login + "password: !!int hunter2}", "kafka: {brokers: ['sasl://u:hunter2@host:9092']}",
	} {
		c, err := load(text)
		var shown bytes.Buffer
		if fmt.Fprintln(&shown, err); err == nil {
			fmt.Fprintf(&shown, "%v %+v %#v %v", c, c, c, c.Print(&shown))
		}
		if strings.Contains(shown.String(), "hunter2") {
			t.Errorf("%q shows its secret: %s", text, &shown)
		}
	}
}

func TestPrintReadsBack(t *testing.T) {
	var first, second bytes.Buffer
	err := Default().Print(&first)
	again, loadErr := load(first.String())
	if printErr := again.Print(&second); err != nil || loadErr != nil || printErr != nil || first.String() != second.String() {
		t.Errorf("%v, %v, %v:\n%s\nbecame\n%s", err, loadErr, printErr, &first, &second)
	}
}

func TestVariablesAreDistinct(t *testing.T) {
	seen := map[string]bool{}
	for _, k := range settingsOf(reflect.ValueOf(Default()), "") {
		if seen[k.variable()] || foreign.MatchString(k.variable()) {
			t.Errorf("%s clashes with another variable", k.variable())
		}
		seen[k.variable()] = true
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("window: &w {settle: 1s}\nkafka: {<<: *w, brokers: [a:1]}", "[{name: a, type: and, and: {and_sub_policy: [{type: always_sample}]}}]")
	f.Fuzz(func(t *testing.T, text, policies string) {
		if c, err := load(text, "SPANLOOM_SAMPLING_POLICIES="+policies); err == nil {
			if err := c.Print(new(bytes.Buffer)); err != nil {
				t.Fatal(err)
			}
		}
	})
}
