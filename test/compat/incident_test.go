//go:build history && soak && unix

package compat

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/testing/testkit"
	"github.com/spanloom/spanloom/internal/testing/traffic"
)

func TestSoakAnOpenIncidentAndNormalSurviveAnUpgrade(t *testing.T) {
	const healthy, slow = 70 * time.Second, 2 * time.Minute
	d := testkit.New(t, "window.settle=5s")
	d.Binary = testkit.ReleasedBinary(t, "e79af7d")
	old := d.Run()
	o := traffic.Defaults(1, 0)
	o.Start, o.Length, o.Rate, o.HostedModel, o.ErrorShare = time.Now(), healthy+slow+time.Minute, 4, true, 0.05
	o.RootName = "chat" // the same in both releases
	o.Release = traffic.Release{From: healthy, To: healthy + slow, Delay: time.Second}
	sent := d.Stream(o)
	time.Sleep(healthy)
	old.AwaitLog(t, "an incident is open")
	old.Stop(t)
	upgraded, rolledBack := time.Now(), o.Start.Add(o.Release.To)

	d.Binary = ""
	d.RunIn(old.StateDir)
	sent()
	last := d.AwaitBadRelease()
	t.Log(last.Summary)
	if off := last.EndedAt.Sub(rolledBack).Abs(); last.Resolution != evidence.ResolutionRecovered || off > 15*time.Second {
		t.Errorf("it ended as %s, %s from the rollback", last.Resolution, off)
	}
	if want := slow.Seconds() * o.Rate; math.Abs(float64(last.Flows)-want) > want/5 {
		t.Errorf("it counts %d requests, and there were %.0f", last.Flows, want)
	}
	// Until the rollback, every healthy request was the release's.
	againstOldNormal := func(p *evidence.Packet) bool {
		at, c := p.Provenance.Timestamp, p.Comparison
		return at.After(upgraded) && at.Before(rolledBack) && c != nil && c.NormalFlows > 100 && c.TotalDeltaNS > int64(o.Release.Delay/2)
	}
	if !slices.ContainsFunc(d.Packets(), againstOldNormal) {
		t.Error("no packet was compared with the normal that the release had learned")
	}
}
