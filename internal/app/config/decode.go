package config

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Aliases can make a small file stand for a huge or endless tree.
const (
	maxNodes = 200_000
	maxDepth = 64
)

// decoder fills a Config from YAML nodes. Unlike the library's, it goes on after
// a fault, names keys by their full path, and never repeats a secret.
type decoder struct {
	root     reflect.Value
	place    func(*yaml.Node) string // where a node of the current source stands
	origins  map[string]string       // where each path was last set
	misread  map[string]bool         // the entries of lists that have a fault
	faults   []error
	expander *expander // nil where references stay as they are
	nodes    int
	depth    int
}

func newDecoder(root reflect.Value) *decoder {
	return &decoder{root: root, origins: map[string]string{}, misread: map[string]bool{}}
}

func (d *decoder) fault(n *yaml.Node, format string, args ...any) {
	d.faults = append(d.faults, fmt.Errorf("%s: %s", d.place(n), fmt.Sprintf(format, args...)))
}

func (d *decoder) decode(n *yaml.Node, k key) {
	if d.nodes > maxNodes {
		return
	}
	d.nodes++
	d.depth++
	defer func() { d.depth-- }()
	if d.nodes > maxNodes || d.depth > maxDepth {
		d.fault(n, "too many or too deeply nested values; does an alias refer to itself?")
		d.nodes = maxNodes + 1
		return
	}
	switch t := k.value.Type(); {
	case n.Kind == yaml.AliasNode:
		d.decode(n.Alias, k)
	case t.Kind() == reflect.Pointer:
		// A block that is named but empty is present, with its defaults.
		if k.value.IsNil() && (!isNull(n) || isSection(t.Elem())) {
			k.value.Set(reflect.New(t.Elem()))
		}
		k.value = k.value.Elem()
		if k.value.IsValid() {
			d.decode(n, k)
		}
	case d.expander != nil && needsExpansion(n, k):
		d.decodeExpanded(n, k)
	case t.Kind() == reflect.Map && n.Kind == yaml.MappingNode:
		d.origins[k.path] = d.place(n)
		d.decodeMap(n, k)
	case isNull(n): // a key with no value keeps its default
	case isSection(t):
		d.decodeSection(n, k)
	case t.Kind() == reflect.Slice && !decodesItself(t):
		d.origins[k.path] = d.place(n)
		d.decodeList(n, k)
	default:
		d.origins[k.path] = d.place(n)
		d.decodeValue(n, k)
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (d *decoder) decodeSection(n *yaml.Node, section key) {
	if n.Kind != yaml.MappingNode {
		d.fault(n, "%s must hold keys, each written as `key: value`; %s", nameOrFile(section.path), keysTaken(section))
		return
	}
	// Merged keys come first, so that the section's own keys win.
	for i := 0; i < len(n.Content); i += 2 {
		if n.Content[i].ShortTag() == "!!merge" {
			for _, merged := range itemsOf(n.Content[i+1]) {
				d.decode(merged, section)
			}
		}
	}
	keys := map[string]key{}
	for _, k := range keysOf(section.value, section.path) {
		keys[k.name] = k
	}
	seen := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		name := n.Content[i]
		switch k, known := keys[name.Value]; {
		case name.ShortTag() == "!!merge":
		case !known:
			d.fault(name, "unknown key %q in %s; %s", keyText(name.Value), nameOrFile(section.path), d.hint(name.Value, section))
		case seen[k.name] != 0:
			d.fault(name, "%s is already set on line %d", k.path, seen[k.name])
		default:
			seen[k.name] = name.Line
			d.decode(n.Content[i+1], k)
		}
	}
}

// keyText cuts off what may be a secret: without its space, `password:hunter2` is one key.
func keyText(name string) string {
	if i := strings.IndexAny(name, ":= "); i >= 0 {
		return name[:i+1] + "..."
	}
	return name
}

func nameOrFile(path string) string {
	if path == "" {
		return "the configuration"
	}
	return path
}

// itemsOf takes a lone value for a list of one.
func itemsOf(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

func (d *decoder) decodeList(n *yaml.Node, k key) {
	if n.Kind == yaml.MappingNode {
		d.fault(n, "%s must be a list, each entry after a dash", k.path)
		return
	}
	items := itemsOf(n)
	list := reflect.MakeSlice(k.value.Type(), len(items), len(items))
	for i, item := range items {
		entry := key{path: k.path + "[" + strconv.Itoa(i) + "]", secret: k.secret, value: list.Index(i)}
		d.origins[entry.path] = d.place(item)
		faultsBefore := len(d.faults)
		d.decode(item, entry)
		d.misread[entry.path] = len(d.faults) > faultsBefore
	}
	k.value.Set(list)
}

func (d *decoder) decodeMap(n *yaml.Node, k key) {
	t := k.value.Type()
	k.value.SetZero()
	if len(n.Content) > 0 {
		k.value.Set(reflect.MakeMap(t))
	}
	for i := 0; i < len(n.Content); i += 2 {
		name := n.Content[i].Value
		entry := key{path: join(k.path, keyText(name)), secret: k.secret, value: reflect.New(t.Elem()).Elem()}
		d.decode(n.Content[i+1], entry)
		k.value.SetMapIndex(reflect.ValueOf(name), entry.value)
	}
}
