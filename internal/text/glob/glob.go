// Package glob matches attribute keys and event names against wildcard patterns.
package glob

import (
	"regexp"
	"strings"
)

// Set is a set of patterns in which * is any text and ? any one character.
// Unlike in a path, no separator stops a *. The zero value matches nothing.
type Set struct{ re *regexp.Regexp }

// New returns the set of the given patterns.
func New(patterns []string) Set {
	if len(patterns) == 0 {
		return Set{}
	}
	wildcards := strings.NewReplacer(`\*`, `.*`, `\?`, `.`)
	choices := make([]string, len(patterns))
	for i, pattern := range patterns {
		choices[i] = wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD")))
	}
	return Set{regexp.MustCompile(`(?s)^(?:` + strings.Join(choices, "|") + `)$`)}
}

// Match reports whether some pattern matches all of text.
func (s Set) Match(text []byte) bool { return s.re != nil && s.re.Match(text) }

// MatchString is [Set.Match] for a string.
func (s Set) MatchString(text string) bool { return s.re != nil && s.re.MatchString(text) }
