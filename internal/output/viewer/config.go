package viewer

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/spanloom/spanloom/internal/kafka"
	"github.com/spanloom/spanloom/internal/text/bytesize"
)

const minTokenLength = 16

// Config is the viewer section of the configuration.
type Config struct {
	URL       string        `yaml:"url" doc:"Address at which people reach the viewer, for the links in notices. Without it they lead to listen, if that names one host."`
	Token     kafka.Secret  `yaml:"token" secret:"true" doc:"Token that the viewer and its API ask for. Without one they answer only when listen is a loopback address."`
	TokenFile string        `yaml:"token_file" doc:"File that holds the token instead."`
	Memory    bytesize.Size `yaml:"memory" doc:"Memory for the index of flows and incidents, in the viewer and in mcp. In the viewer it is also held to about a thirteenth of limits.memory."`
}

// DefaultConfig returns the settings that apply when none is given.
func DefaultConfig() Config { return Config{Memory: 64 * bytesize.MiB} }

// Validate reports every setting that cannot work.
func (c Config) Validate() error {
	var faults []error
	if c.URL != "" && !isBaseURL(c.URL) {
		faults = append(faults, errors.New("viewer.url must be like https://example.com/spanloom, with no password, query or fragment"))
	}
	if c.Token != "" && c.TokenFile != "" {
		faults = append(faults, errors.New("viewer.token and viewer.token_file are both set; keep one"))
	}
	if c.Token != "" && len(c.Token) < minTokenLength {
		faults = append(faults, fmt.Errorf("viewer.token must have at least %d characters", minTokenLength))
	}
	if c.Memory < bytesize.MiB {
		faults = append(faults, fmt.Errorf("viewer.memory is %s and must be at least %s", c.Memory, bytesize.MiB))
	}
	return errors.Join(faults...)
}

func isBaseURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil && !strings.ContainsAny(address, "?# ")
}

// OutsideURL returns where people reach a viewer that listens on an address, or "" if that cannot be known.
func (c Config) OutsideURL(listen string) string {
	if c.URL != "" {
		return c.URL
	}
	host, port, err := net.SplitHostPort(listen)
	if err != nil || host == "" || port == "0" || net.ParseIP(host).IsUnspecified() {
		return ""
	}
	return "http://" + listen
}

// ReadToken returns the token, or "" if none is set.
func (c Config) ReadToken() (string, error) {
	if c.TokenFile == "" {
		return string(c.Token), nil
	}
	text, err := os.ReadFile(c.TokenFile)
	if err != nil {
		return "", fmt.Errorf("viewer.token_file: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if len(token) < minTokenLength {
		return "", fmt.Errorf("viewer.token_file: %s must hold at least %d characters", c.TokenFile, minTokenLength)
	}
	return token, nil
}
