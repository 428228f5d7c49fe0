package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseYAML returns the one document in text, or nil if there is none.
func parseYAML(text []byte) (*yaml.Node, error) {
	var only *yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, syntaxFault(err, text)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case only != nil:
			return nil, fmt.Errorf("line %d: a second YAML document; remove the --- before it", document.Content[0].Line)
		default:
			only = document.Content[0]
		}
	}
}

// pastingSlips are what an editor, a web page or a chat leaves in a file, and the library's errors do not name.
var pastingSlips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`(?m)(^ *|:)\x{a0}`), "has a no-break space; type a plain one"},
}

var unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)'`)

// syntaxFault adds the likely cause to the library's error.
func syntaxFault(err error, text []byte) error {
	lineAt := func(offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		// The library's message has no line, and quotes the value, which may be a password.
		message = "a value starts with * and refers to no anchor; put it in quotes"
		if offset := bytes.Index(text, []byte("*"+anchor[1])); offset >= 0 {
			return fmt.Errorf("line %d: %s", lineAt(offset), message)
		}
	}
	for _, slip := range pastingSlips {
		if found := slip.pattern.FindIndex(text); found != nil {
			return fmt.Errorf("%s (line %d %s)", message, lineAt(found[0]), slip.advice)
		}
	}
	return errors.New(message)
}
