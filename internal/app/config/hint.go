package config

import (
	"cmp"
	"strings"

	"github.com/spanloom/spanloom/internal/text/prose"
)

// hint finds the key that was meant: one spelled nearly so, or else one spelled so in another section.
func (d *decoder) hint(name string, section key) string {
	names := keyNames(section)
	if len(names) == 0 {
		return keysTaken(section)
	}
	if best, edits := prose.Nearest(name, names); edits <= 2 {
		return "did you mean " + best + "?"
	}
	if advice, ok := collectorKeys[name]; ok {
		return "it is the Collector's: " + advice + " (see docs/guide/from-the-collector.md)"
	}
	for _, k := range settingsOf(d.root, "") {
		if strings.HasSuffix("."+k.path, "."+name) || strings.Contains("."+k.path, "."+name+".") {
			return "did you mean " + k.path + "? Check the indentation"
		}
	}
	return keysTaken(section)
}

func keyNames(section key) (names []string) {
	for _, k := range keysOf(section.value, section.path) {
		names = append(names, k.name)
	}
	return names
}

func keysTaken(section key) string {
	return "it takes " + cmp.Or(strings.Join(keyNames(section), ", "), "no keys")
}

// collectorKeys tells what to do with the keys that come along when tail_sampling's policies are pasted.
var collectorKeys = map[string]string{
	"processors":                        "put only the policies of tail_sampling under sampling",
	"tail_sampling":                     "put only its policies under sampling",
	"decision_wait":                     "use window.settle",
	"decision_wait_after_root_received": "remove it",
	"decision_cache":                    "use window.hold",
	"num_traces":                        "use limits.memory and limits.disk",
	"expected_new_traces_per_sec":       "use limits.memory and limits.disk",
	"num_shards":                        "use kafka.shards",
	"block_on_overflow":                 "remove it",
	"tail_storage":                      "remove it",
	"maximum_trace_size_bytes":          "remove it",
	"sample_on_first_match":             "remove it",
	"sampling_strategy":                 "remove it",
	"drop_pending_traces_on_shutdown":   "remove it",
}
