package incident

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/text/glob"
)

// Ignore is a rule for faults that are known, and are to open no incident. A field that is left out matches anything.
type Ignore struct {
	Service     string    `yaml:"service"`
	Operation   string    `yaml:"operation"`
	Environment string    `yaml:"environment"`
	Kind        string    `yaml:"kind"`
	Until       time.Time `yaml:"until"`
}

var kinds = []string{evidence.SuspectErrors, evidence.SuspectSlow, evidence.SuspectChanged, evidence.SuspectDevice, evidence.SuspectSilent}

// ValidateIgnore reports the rules of incidents.ignore that could not have been meant.
func ValidateIgnore(rules []Ignore) error {
	var faults []error
	for i, rule := range rules {
		if rule == (Ignore{}) {
			faults = append(faults, fmt.Errorf("incidents.ignore[%d] is empty, and would hide every incident for good; give it a service, an operation, an environment, a kind or an end", i))
		}
		if !slices.ContainsFunc(kinds, matcher(rule.Kind)) {
			faults = append(faults, fmt.Errorf("incidents.ignore[%d].kind is %q and must match one of %q", i, rule.Kind, kinds))
		}
	}
	return errors.Join(faults...)
}

func matcher(pattern string) func(string) bool {
	if pattern == "" {
		return func(string) bool { return true }
	}
	return glob.New([]string{pattern}).MatchString
}

// ignoring returns the test of whether a first suspect matches one of some rules at a time.
func ignoring(rules []Ignore) func(environment string, s *evidence.Suspect, at int64) bool {
	if len(rules) == 0 {
		return nil
	}
	type compiled struct {
		service, operation, environment, kind func(string) bool
		until                                 time.Time
	}
	list := make([]compiled, len(rules))
	for i, r := range rules {
		list[i] = compiled{matcher(r.Service), matcher(r.Operation), matcher(r.Environment), matcher(r.Kind), r.Until}
	}
	return func(environment string, s *evidence.Suspect, at int64) bool {
		return slices.ContainsFunc(list, func(r compiled) bool {
			inForce := r.until.IsZero() || at < r.until.UnixMilli()
			return inForce && r.service(s.Service) && r.operation(s.Operation) && r.environment(environment) && r.kind(s.Kind)
		})
	}
}
