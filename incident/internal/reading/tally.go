package reading

import (
	"github.com/spanloom/spanloom/internal/shardlog/wire"
)

// Tally is what one shard has read in one interval. [Codec] has the small parts.
//
//	tally      header 'T' 2, list of flows, list of kept, oversized, cut
//	flow       id (text), at, weight, front (text), lists of steps, versions, attributes, uses, messages, calls and sites (text)
//	step       operation, at (signed, from the flow's), a bit for each value that is present, those values,
//	           list of (measure, label), place, list of parts, list of ratios,
//	           flags (serves, in model, undone, has remote, has usage), remote, usage
//	part       place, calls, own time plus one, failed (1 byte)
//	ratio      measure, actual, expected
//	remote     service, name (text), place, outbound (signed), address, server, device (text), message (1 byte), waiting
//	usage      calls, time, and plus one: input, output, first
//	place      pod, host, version (text)
//	version    kind, name, version, service (text), at (signed, from the flow's)
//	attribute  key, value (text)
//	use        server, service, name (text), calls, from, to (signed, from the flow's)
//	message    queue, taken (1 byte)
//	kept       fingerprint (text), at, count
type Tally struct {
	Flows []*Flow
	Kept  []Kept
	// Oversized counts the flows that were too large to sample, and Cut those that were read only in part.
	Oversized, Cut int64
}

// Kept counts the packets that were published with a finding of one fingerprint.
type Kept struct {
	Fingerprint string
	At          int64
	Count       int64
}

var tallyFormat = Format{Name: "tally", Letter: 'T', Version: 2}

// Encode returns the tally's bytes.
func (t *Tally) Encode() []byte { return tallyFormat.Write(t.code) }

// Decode adds what [Tally.Encode] wrote to t, or nothing if that cannot be read.
func (t *Tally) Decode(data []byte) error {
	var read Tally
	if err := tallyFormat.Read(data, read.code); err != nil {
		return err
	}
	t.Flows = append(t.Flows, read.Flows...)
	t.Kept = append(t.Kept, read.Kept...)
	t.Oversized += read.Oversized
	t.Cut += read.Cut
	return nil
}

func (t *Tally) code(c *Codec) {
	if c.Version == 1 {
		Pointers(c, &t.Flows, c.Flow1)
		List(c, &t.Kept, c.Kept)
		return
	}
	Pointers(c, &t.Flows, c.Flow)
	List(c, &t.Kept, c.Kept)
	c.Int(&t.Oversized, &t.Cut)
}

// Kept codes a count of packets.
func (c *Codec) Kept(k *Kept) {
	c.Text(&k.Fingerprint)
	c.Int(&k.At, &k.Count)
}

// Flow codes a reading.
func (c *Codec) Flow(f *Flow) {
	c.Text(&f.ID)
	c.Int(&f.At, &f.Weight)
	c.Text(&f.Front)
	List(c, &f.Steps, func(s *Step) { c.step(s, f.At) })
	c.Require(len(f.Steps) > 0)
	List(c, &f.Versions, func(v *Version) {
		c.Text(&v.Kind, &v.Name, &v.Number, &v.Service)
		c.Moment(&v.At, f.At)
	})
	List(c, &f.Attributes, func(a *Attribute) { c.Text(&a.Key, &a.Value) })
	List(c, &f.Uses, func(u *Use) {
		c.Text(&u.Server, &u.Service, &u.Name)
		c.Int(&u.Calls)
		c.Moment(&u.From, f.At)
		c.Moment(&u.To, f.At)
	})
	List(c, &f.Messages, func(m *Message) {
		wire.Int(&c.Codec, &m.Queue)
		c.Bool(&m.Taken)
	})
	List(c, &f.Calls, c.Call)
	c.Texts(&f.Sites)
}

func (c *Codec) step(s *Step, flowAt int64) {
	c.Operation(&s.Operation)
	c.Moment(&s.At, flowAt)
	c.values(&s.Values)
	List(c, &s.Labels, func(l *Labelled) {
		c.Measure(&l.Measure, Measures)
		c.Label(&l.Label)
	})
	c.Place(&s.Place)
	List(c, &s.Parts, func(p *Part) {
		c.Place(&p.Place)
		c.Int(&p.Calls)
		c.optional(&p.Own)
		c.Bool(&p.Failed)
	})
	List(c, &s.Ratios, func(r *Ratio) {
		c.Measure(&r.Measure, Watched)
		c.Int(&r.Actual, &r.Expected)
	})
	hasRemote, hasUsage := s.Remote != nil, s.Usage != nil
	c.Flags(&s.Serves, &s.InModel, &s.Undone, &hasRemote, &hasUsage)
	if hasRemote {
		c.remote(s.remote())
	}
	if hasUsage {
		if c.Reading() {
			s.Usage = &Usage{}
		}
		c.Usage(s.Usage)
	}
}

func (c *Codec) values(values *[Measures]int64) {
	var present uint32
	for m, value := range values {
		if value != Absent {
			present |= 1 << m
		}
	}
	wire.Int(&c.Codec, &present)
	for m := range values {
		if present&(1<<m) == 0 {
			values[m] = Absent
		} else {
			c.Int(&values[m])
		}
	}
}

func (c *Codec) remote(r *Remote) {
	c.Text(&r.Service, &r.Name)
	c.Place(&r.Place)
	wire.Delta(&c.Codec, &r.Outbound, 0)
	c.Text(&r.Address, &r.Server, &r.Device)
	c.Bool(&r.Message)
	c.Int(&r.Waiting)
}

// Usage codes the sum of some model calls.
func (c *Codec) Usage(u *Usage) {
	c.Int(&u.Calls, &u.Time)
	c.Require(u.Calls > 0)
	c.optional(&u.Input)
	c.optional(&u.Output)
	c.optional(&u.First)
}

// optional codes a number that may be [Absent].
func (c *Codec) optional(n *int64) {
	stored := *n - Absent
	c.Int(&stored)
	*n = stored + Absent
}
