package detect

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/text/prose"
)

const clock = time.TimeOnly + " MST"

// environmentPhrase names the incident's environment if there are several.
func (d *Detector) environmentPhrase(in *incident) string {
	for other, seen := range d.environments {
		if in.environment != "" && other != in.environment && d.now-seen < remembered {
			return " in " + prose.Plain(in.environment)
		}
	}
	return ""
}

func period(from, to time.Time) string {
	return fmt.Sprintf("From %s to %s", from.Format(time.TimeOnly), to.Format(clock))
}

const takenAsNormal = "; this goes on, and is now taken as normal"

func silenceSummary(in *evidence.Incident, environment string) string {
	when, ending := "Since "+in.StartedAt.Format(clock), ""
	if in.EndedAt != nil {
		when = period(in.StartedAt, *in.EndedAt)
	}
	if in.Resolution == evidence.ResolutionBecameNormal {
		ending = takenAsNormal
	}
	return when + environment + ", " + in.Suspects[0].Summary + ending + "."
}

// summary says what, where, since when, how many, and after which change. Its times and its share are those of the first suspect.
func summary(in *evidence.Incident, lead *alarm, environment string) string {
	when, share := "Since "+moment(lead.onset).Format(clock), lead.latestShare()
	if in.Follows != "" {
		when = "Again since " + moment(lead.onset).Format(clock)
	}
	if !lead.goesOn() {
		when, share = period(moment(lead.onset), moment(lead.latest)), lead.share()
	}
	first := &in.Suspects[0]
	text := when + environment + ", " + first.Summary
	switch {
	case lead.Measure.Tokens(): // the figures are medians of all its requests
	case lead.Level == reading.PlaceLevel:
		text += " in " + percent(share) + " of its requests there"
	case lead.Measure == reading.FlowFailure:
		text += " in " + percent(share) + " of the requests to " + prose.Quote(lead.Name)
	default:
		text += " in " + percent(share) + " of its requests"
	}
	if lead.Measure.Labelled() && lead.usual >= leastShare/5 {
		text += " instead of " + percent(lead.usual)
	}
	requests := requestsPhrase(in, lead.incident.requests.unfinished > 0)
	if len(in.Suspects) > 1 && normal.Slack*lead.during.shown < lead.incident.failures.all {
		requests = "with other symptoms, " + requests
	}
	return text + where(first) + " (" + requests + ")" + changePhrase(in, lead) + ending(in, lead) + "."
}

func percent(share float64) string {
	const permille = 1000
	return prose.Percent(int64(math.Round(share*permille)), permille)
}

// where names the fewest places that have the fault, or else what its requests share.
func where(s *evidence.Suspect) (text string) {
	const mostNames = 3
	fewest := mostNames + 1
	for _, places := range []struct {
		noun  string
		names []string
	}{{"version", s.Versions}, {"pod", s.Pods}, {"host", s.Hosts}} {
		if n := len(places.names); n > 0 && n < fewest {
			_, noun, _ := strings.Cut(prose.Count(n, places.noun), " ")
			text, fewest = fmt.Sprintf(", only on %s %s", noun, prose.Series(plain(places.names))), n
		}
	}
	if len(s.Only) == 0 || text != "" && s.Only[0].Key == addressAttribute {
		return text
	}
	key := prose.Plain(s.Only[0].Key)
	if flag, isFlag := strings.CutPrefix(key, reading.FlagPrefix); isFlag {
		key = "the flag " + flag
	}
	return text + ", only where " + key + " is " + strings.Join(plain(s.Only[0].Values), " or ")
}

func plain(texts []string) []string {
	safe := make([]string, len(texts))
	for i, text := range texts {
		safe[i] = prose.Plain(text)
	}
	return safe
}

// requestsPhrase says how many suffered. With unfinished set, some of them may yet fail.
func requestsPhrase(in *evidence.Incident, unfinished bool) string {
	about := ""
	if in.Estimated {
		about = "about "
	}
	text := about + prose.Count(int(in.Flows), "request")
	if len(in.Entrypoints) > 0 {
		text += " to " + prose.Quote(in.Entrypoints[0].Name)
	}
	if others := len(in.Entrypoints) - 1; others == maxEntrypoints-1 {
		text += " and many other entrypoints"
	} else if others > 0 {
		text += " and " + prose.Count(others, "other entrypoint")
	}
	switch {
	case in.Suspects[0].Kind != evidence.SuspectErrors && in.Failed == 0, in.Suspects[0].Kind == evidence.SuspectErrors && in.Failed == in.Flows:
		return text
	case in.Failed == 0 && (in.Estimated || unfinished):
		return text + ", of which none was seen to fail for its user"
	case in.Failed == 0:
		return text + ", of which none failed for its user"
	}
	if unfinished && !in.Estimated {
		about = "at least "
	}
	return fmt.Sprintf("%s, of which %s%d failed for the user", text, about, in.Failed)
}

func changePhrase(in *evidence.Incident, lead *alarm) string {
	if len(in.Changes) == 0 {
		return ""
	}
	c := in.Changes[0]
	name, from, to, at := prose.Plain(c.Name), prose.Plain(c.From), prose.Plain(c.To), c.At.Format(time.TimeOnly)
	switch {
	case c.Kind == evidence.ChangeLoad:
		return fmt.Sprintf("; calls to the same server from %s went from %s to %s", normal.Name(c.Service, c.Name), from, to)
	case c.Kind == evidence.VersionModel && c.Name == lead.Peer && c.From == c.Name:
		return fmt.Sprintf("; %s began to answer for it at %s", to, at)
	case c.Kind != evidence.VersionService:
		name = "the " + c.Kind + " " + name
	}
	return fmt.Sprintf("; %s went from %s to %s at %s", name, from, to, at)
}

func ending(in *evidence.Incident, lead *alarm) string {
	switch {
	case in.Resolution == evidence.ResolutionMerged:
		return "; this proved to be a part of an earlier incident"
	case lead.resolution == evidence.ResolutionBecameNormal:
		return takenAsNormal
	case lead.resolution == evidence.ResolutionNoTraffic && (lead.since.all > 0 || lead.stillCalled):
		return "; too few requests since could be judged to say that it is over"
	case lead.resolution == evidence.ResolutionNoTraffic:
		return "; it has had no requests since"
	case in.EndedAt == nil && !lead.goesOn():
		return "; its latest requests look normal"
	}
	return ""
}
