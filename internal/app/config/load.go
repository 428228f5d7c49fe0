package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileBytes = 4 << 20

// Load returns the defaults, changed by the file at path (if any), then by the
// SPANLOOM_* variables in environ, then by each override. Its error holds every
// fault, one a line, each with the file and line or the variable that it came from.
func Load(path string, environ []string, overrides ...func(*Config)) (Config, error) {
	var text []byte
	if path != "" {
		var err error
		text, err = readFile(path)
		if err != nil {
			return Config{}, err
		}
	}
	return parse(path, text, environ, overrides)
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // only read
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s: over %d MiB, too large for a configuration", path, maxFileBytes>>20)
	}
	return text, err
}

func parse(path string, text []byte, environ []string, overrides []func(*Config)) (Config, error) {
	config := Default()
	d := newDecoder(reflect.ValueOf(&config).Elem())
	document, err := parseYAML(text)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	expander := newExpander(environ)
	if document != nil {
		d.expander = expander
		d.place = func(n *yaml.Node) string { return fmt.Sprintf("%s:%d", path, n.Line) }
		d.decode(document, key{value: d.root})
	}
	d.expander = nil
	d.readEnvironment(environ, expander.used)
	d.override(&config, overrides)
	for _, fault := range flatten(config.Validate()) {
		if !d.misread[subjectOf(fault)] { // or an entry with a mistyped key would also be called empty
			d.faults = append(d.faults, d.locate(fault))
		}
	}
	for _, warning := range slices.Concat(config.Sampling.Warnings(), config.Incidents.warnings()) {
		config.Warnings = append(config.Warnings, d.locate(warning))
	}
	config.Kafka.SASL.Login, config.Kafka.Exports = loginFor(config.Kafka.SASL), config.Export.Enabled()
	return config, errors.Join(d.faults...)
}

// override applies flags. A setting that they change no longer comes from the file or a variable.
func (d *decoder) override(config *Config, overrides []func(*Config)) {
	before := *config
	for _, override := range overrides {
		override(config)
	}
	now := settingsOf(d.root, "")
	for i, was := range settingsOf(reflect.ValueOf(before), "") {
		if !reflect.DeepEqual(was.value.Interface(), now[i].value.Interface()) {
			delete(d.origins, was.path)
		}
	}
}

// subjectOf returns the key that opens a fault's message.
func subjectOf(fault error) string {
	path, _, _ := strings.Cut(fault.Error(), " ")
	return strings.TrimRight(path, ":,")
}

// locate prefixes a fault with the place where its subject was set.
func (d *decoder) locate(fault error) error {
	path := subjectOf(fault)
	for path != "" {
		if origin := d.origins[path]; origin != "" {
			return fmt.Errorf("%s: %w", origin, fault)
		}
		path = path[:max(strings.LastIndexAny(path, ".["), 0)]
	}
	return fault
}

// flatten undoes [errors.Join].
func flatten(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || !strings.Contains(err.Error(), "\n") {
		return []error{err}
	}
	var all []error
	for _, part := range joined.Unwrap() {
		all = append(all, flatten(part)...)
	}
	return all
}
