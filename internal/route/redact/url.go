package redact

import (
	"bytes"
	"strconv"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/span/convention"
)

var (
	serverKeys = convention.NewIndex(convention.URL, convention.PeerAddress, convention.PeerPort)
	hostBytes  = newByteSet(alphanumeric + "_-.:")
)

// appendServer appends the host and the port of the URL in attrs[i], where no other attribute gives them.
func (r *Redactor) appendServer(dst []byte, tag uint64, attrs otlp.Attrs, i int) []byte {
	var hasHost, hasPort bool
	for j := range attrs {
		e := serverKeys.Find(attrs[j].Key)
		switch {
		case e == nil:
		case e.Meaning == convention.URL && j < i:
			return dst
		case e.Meaning == convention.PeerAddress:
			hasHost = hasHost || e.Shape != convention.Loopback // which redaction may take away
		case e.Meaning == convention.PeerPort:
			hasPort = true
		}
	}
	if hasHost && hasPort {
		return dst
	}
	host, port := splitServer(attrs[i].Value.Text())
	if len(host) == 0 || !r.safe.fits(&r.host, host) {
		return dst
	}
	if !hasHost {
		dst = appendTextAttr(dst, tag, []byte("server.address"), host)
	}
	if port > 0 && !hasPort {
		dst = appendDerived(dst, tag, "server.port", otlp.ValueInt, port)
	}
	return dst
}

// splitServer is net/url's Hostname and Port without its allocations, since every HTTP span has a URL.
func splitServer(url []byte) (host []byte, port uint64) {
	rest, absolute := bytes.CutPrefix(url[letterBytes.run(url):], []byte("://"))
	host = until(rest, "/?#")
	host = host[bytes.LastIndexByte(host, '@')+1:]
	if colon := bytes.LastIndexByte(host, ':'); colon > bytes.LastIndexByte(host, ']') {
		var err error
		port, err = strconv.ParseUint(string(host[colon+1:]), 10, 16)
		if err != nil {
			return nil, 0
		}
		host = host[:colon]
	}
	host = bytes.Trim(host, "[]")
	if !absolute || !hostBytes.covers(host) {
		return nil, 0
	}
	return host, port
}
