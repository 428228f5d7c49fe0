package config

import (
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

func (d *decoder) decodeValue(n *yaml.Node, k key) {
	t := k.value.Type()
	if n.Kind == yaml.ScalarNode {
		n = loosen(n, t)
	}
	value := reflect.New(t)
	err := n.Decode(value.Interface())
	if err == nil && value.Elem().CanInt() && n.ShortTag() == "!!float" && !decodesItself(t) && !isWhole(n) {
		err = errors.New("not a whole number") // the library would cut the fraction off
	}
	switch {
	case err == nil:
		k.value.Set(value.Elem())
	case k.secret || n.Kind != yaml.ScalarNode:
		d.fault(n, "%s: %s", k.path, want(t, err, k.secret))
	default:
		d.fault(n, "%s is %q: %s", k.path, n.Value, want(t, err, false))
	}
}

// timeLayouts are RFC 3339 and its shorter forms. As in YAML, a time without a zone is in UTC.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// loosen accepts what people and templates write: a number, a boolean or a time in quotes, and 0 for a duration.
func loosen(n *yaml.Node, t reflect.Type) *yaml.Node {
	loose := *n
	switch {
	case t == reflect.TypeFor[time.Time]():
		for _, layout := range timeLayouts {
			if at, err := time.Parse(layout, strings.Replace(n.Value, " ", "T", 1)); err == nil {
				loose.SetString(at.Format(time.RFC3339Nano))
			}
		}
	case decodesItself(t):
	case t == reflect.TypeFor[time.Duration]():
		loose.Tag = "!!str"
	case t.Kind() >= reflect.Bool && t.Kind() <= reflect.Float64 && n.Value != "":
		loose.Tag, loose.Style = "", 0
		if isNull(&loose) {
			return n
		}
	}
	return &loose
}

func isWhole(n *yaml.Node) bool {
	var f float64
	return n.Decode(&f) == nil && f == float64(int64(f))
}

// want says what a value of type t looks like.
func want(t reflect.Type, err error, secret bool) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Duration]():
		return "want a duration with its unit, such as 500ms, 10s or 1h30m; the largest unit is h"
	case t == reflect.TypeFor[time.Time]():
		return "want a date and a time, such as 2027-01-15T09:00:00Z or 2027-01-15T10:00:00+01:00"
	case t == reflect.TypeFor[slog.Level]():
		return "want debug, info, warn or error"
	case decodesItself(t) && !secret:
		if several, ok := errors.AsType[*yaml.TypeError](err); ok {
			return strings.Join(several.Errors, "; ")
		}
		return err.Error()
	case kind == reflect.Bool:
		return "want true or false"
	case kind >= reflect.Int && kind <= reflect.Int64:
		return "want a whole number"
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return "want a whole number that is not negative"
	case kind == reflect.Float32 || kind == reflect.Float64:
		return "want a number"
	case kind == reflect.Map:
		return "want keys with their values"
	default:
		return "want a single value; put it in quotes if it starts with a bracket"
	}
}
