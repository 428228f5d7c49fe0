package redact

import (
	"bytes"
	"iter"
	"slices"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

const (
	minRepeat   = 4  // bytes of a value that is looked for in a name
	probeRepeat = 24 // a name may hold only the start of a long value
	taskSuffix  = ".task"
)

var (
	nameKeys = convention.NewIndex(convention.Person, convention.Document, convention.ToolArguments, convention.Statement, convention.Provider,
		convention.HTTPMethod, convention.Route, convention.Path, convention.URL, convention.ASGIEvent)

	// Words of the unknown keys whose values are a person's, or are looked up for one.
	ownWords    = newWordSet("email username nickname surname prompt question query term filename")
	namingWords = newWordSet("name id login handle")
	systemWords = newWordSet("db process cloud")
	storeWords  = newWordSet("cache redis memcached kv")

	// MCP's methods that a span's name follows with the URI of a resource.
	resourceMethods = []string{"resources/read ", "resources/subscribe ", "resources/unsubscribe ", "notifications/resources/updated "}
)

// Name appends the name of s, less the content that libraries put there.
func (r *Redactor) Name(dst []byte, s *otlp.Span) []byte {
	name := s.Name
	if len(name) <= maxScrubbedBytes {
		name = r.nameByAttrs(s)
	}
	slot := r.safe.slotOf(spanName, name)
	if slot.holds(spanName, name) {
		return append(dst, slot.scrubbed...)
	}
	start := len(dst)
	dst = r.appendScrubbed(dst, name, inName)
	if len(name) <= maxScrubbedBytes {
		slot.set(spanName, name)
		slot.scrubbed = append(slot.scrubbed[:0], dst[start:]...)
	}
	return dst
}

// nameByAttrs returns the name of s, less what its attributes show to be content. The result is valid until the next call.
func (r *Redactor) nameByAttrs(s *otlp.Span) []byte {
	var q request
	var route []byte
	name := s.Name
	for k, a := range r.naming(s) {
		meaning := meaningInName(name, k, a.Value.Text())
		switch meaning {
		case convention.None:
		case convention.HTTPMethod:
			q.method = a.Value.Text()
		case convention.Route:
			if len(route) == 0 {
				route = a.Value.Text()
			}
		case convention.Path, convention.URL:
			q.path = a.Value.Text()
			q.allowed = q.allowed || r.rules.allow.Match(a.Key)
			q.raw = true
		case convention.ASGIEvent: // these spans repeat their request's name, and have none of its attributes
			q.raw = true
		default:
			name = withoutRepeats(name, meaning, &a.Value)
		}
	}
	if s.Kind != span.Server && bytes.IndexByte(name, '/') < 0 {
		return name // it has no path, and gets none
	}
	if len(route) > 0 && r.safe.fits(&r.route, route) {
		if endsWithRoute(name, route) {
			return name // as most do, so the rest is spared
		}
		q.route = routeIn(route)
	}
	switch {
	case len(q.route) > 0:
		r.renamed = appendRouted(r.renamed[:0], name, &q, s.Kind == span.Server)
	case q.raw && !q.allowed:
		r.renamed = appendWithoutRawPath(r.renamed[:0], name, &q)
	default:
		return name
	}
	return r.renamed
}

// naming yields the attributes that may bear on the name of s.
func (r *Redactor) naming(s *otlp.Span) iter.Seq2[*key, *otlp.Attr] {
	return func(yield func(*key, *otlp.Attr) bool) {
		if s.Keys == nil {
			for i := range s.Attrs {
				if k := r.lookup(s.Attrs[i].Key); k.bearsOnName() && !yield(k, &s.Attrs[i]) {
					return
				}
			}
			return
		}
		l := r.layoutOf(s)
		for _, i := range l.naming {
			if !yield(l.keys[i], &s.Attrs[i]) {
				return
			}
		}
	}
}

// meaningInName returns what an attribute means for a span's name. A key that is unknown has the words of a person's.
func meaningInName(name []byte, k *key, value []byte) convention.Meaning {
	if k.inName != convention.None {
		return k.inName
	}
	if len(value) >= minRepeat && len(value) <= len(name) && bytes.Contains(name, value) && !isStatement(name) {
		return convention.Person
	}
	return convention.None
}

// isPersonalKey recognises keys such as customer.name, app.email, search.query and cache.key.
func isPersonalKey(key []byte) bool {
	words := slices.Collect(wordsOf(key))
	if len(words) == 0 {
		return false
	}
	last := words[len(words)-1]
	switch {
	case bytes.EqualFold(last, []byte("key")):
		return storeWords.hasAny(words)
	case systemWords.has(words[0]): // db.user is a role, and often also the database's name
		return false
	case namingWords.has(last):
		return personWords.hasAny(words)
	}
	return personWords.has(last) || privateWords.has(last) || ownWords.has(last)
}

// withoutRepeats is [withoutRepeat] for a value that may be a list, as the keys of a multi-get are.
func withoutRepeats(name []byte, m convention.Meaning, v *otlp.Value) []byte {
	if v.Tag != otlp.ValueArray {
		return withoutRepeat(name, m, v.Text())
	}
	f := otlp.Walk(v.Bytes)
	for n := 0; n < maxScrubbedBytes/minRepeat && f.Next(); n++ {
		var item otlp.Value
		if err := item.Scan(f.Bytes); err == nil {
			name = withoutRepeat(name, m, item.Text())
		}
	}
	return name
}

// withoutRepeat masks what a name has in common with a value that is redacted under its key.
func withoutRepeat(name []byte, m convention.Meaning, value []byte) []byte {
	if m == convention.Provider {
		suffix, namedByContent := convention.NamedByContent[string(value)]
		if namedByContent && bytes.HasSuffix(name, []byte(suffix)) {
			return []byte(mask + suffix)
		}
		return name
	}
	if len(value) < minRepeat || IsPlaceholder(value) || IsPlaceholder(name) {
		return name
	}
	from := bytes.Index(name, value[:min(len(value), probeRepeat)])
	if from < 0 || from > 0 && plainBytes[name[from-1]] {
		return name
	}
	to := from
	for to < len(name) && to-from < len(value) && name[to] == value[to-from] {
		to++
	}
	if m == convention.Statement { // a command such as Redis's keeps its verbs; SQL loses only its literals
		verbs := max(len(until(name[from:to], " ")), bytes.LastIndexByte(name[from:from+commandBytes.run(name[from:to])], ' '))
		from += verbs + 1
		if from >= to || commandBytes.covers(name[from:to]) || isStatement(name) {
			return name
		}
	}
	if to-from == len(value) && to < len(name) && plainBytes[name[to]] {
		return name // a part of a longer word
	}
	return slices.Concat(name[:from], []byte(mask), name[to:])
}

// withoutContent masks the sentences, literals, resources and people in a name.
func withoutContent(name []byte) []byte {
	for _, method := range resourceMethods {
		if i := bytes.Index(name, []byte(method)); i == 0 || i > 0 && name[i-1] == ' ' {
			name = slices.Concat(name[:i+len(method)], []byte(mask))
		}
	}
	name = withoutPersonalSegments(name)
	if method, _ := methodIn(name); method == nil && !bytes.HasPrefix(name, []byte("/")) { // /home/feed may be a route
		name = WithoutHomeOwner(name)
	}
	statement := isStatement(name)
	if statement || bytes.ContainsAny(name, quotes) {
		name = withoutLiterals(name, statement)
	}
	text, isTask := bytes.CutSuffix(name, []byte(taskSuffix))
	switch {
	case isTask && bytes.Count(text, []byte(" ")) > 1:
		return []byte(mask + taskSuffix)
	case !isSentence(name, statement):
		return name
	}
	// The operation, as in "invoke_agent ...", says what kind of step it was.
	if first := until(name, " "); operationBytes.covers(first) && bytes.ContainsAny(first, "_/") {
		return slices.Concat(first, []byte(" "+mask))
	}
	return []byte(mask)
}
