package shardlog

import (
	"github.com/spanloom/spanloom/internal/shardlog/wire"
	"github.com/spanloom/spanloom/internal/span"
)

// Kind says what an [Item] is. The numbers are stored.
type Kind uint8

// The messages of routers and commands. All but Recall carry a Time.
const (
	// Fragment brings spans of To, with their Summary, as they arrive.
	Fragment Kind = iota + 1
	// Link tells To that it links to From by Hop. It comes before the span that holds the link.
	Link
	// Notice tells To that From links to it by Hop, so that To waits for a [Report].
	// A router sends one with each Link and Sender. An [Answer] follows if the link has missed its aim.
	Notice
	// Sender is the Link of a bridge's stand-in To: From sent a job over the bridge.
	Sender
	// Tick tells every shard that, at Wall, the router's Inputs had come so far, and the slowest shard to Time.
	Tick
	// Flush ends the wait for spans of all that arrived up to Time; with Force, the wait for reports too.
	Flush
	// Recall has the flows that hold To published though no policy keeps them, as an incident's Example if that is set.
	Recall
)

// The messages of shards. Each is sent by the review of From.
const (
	// Report tells To, to which From links by Hop, the state of a Member: From itself, or one
	// downstream of it. It is sent once From is quiet, and whenever that state changes.
	// Time is From's last arrival. An origin answers with a [Fetch], a [Verdict] or nothing.
	Report Kind = iota + 17
	// Greeting takes the place of a Report between two traces that link to each other, until
	// they know which is upstream. It has only Member.Started, which decides that.
	Greeting
	// Answer tells To what became of its link by Hop: it Reached From, which may be
	// a part of the trace that it named, or it did not. It is sent when that changes.
	Answer
	// Rewrite is a trace's own copy of the Piece in Moved, which it no longer wants to keep the log for.
	Rewrite
	_ // [Export]
	// Fetch asks a member for its spans, when the origin From may be kept. [Copy] items and a [Reply] answer it.
	Fetch
	// Copy brings the origin spans of the member From; with Context, the spans above a part.
	Copy
	// Reply ends the Copy items for one Fetch, and says what they Covered. A member that expects a Fetch may answer it ahead.
	Reply
	// Verdict tells a member the Outcome of its report of Version, if it waits for that or must act on it.
	Verdict
	// Renew has a member's hold count from Time, because something upstream is held as long and may yet fetch it.
	Renew
)

// Reach is what became of a link. The numbers are stored.
type Reach uint8

// What an [Answer] says.
const (
	Found     Reach = iota // the usual case, which goes without saying
	Missing                // the target has no spans
	Ambiguous              // several traces sent over the bridge
)

// Outcome is what an origin did with a member. The numbers are stored.
type Outcome uint8

// What a [Verdict] says.
const (
	Judged   Outcome = iota // it was judged with its flow
	Exported                // and published, so its spans go out as kept spans
	Detached                // a limit left it out of the flow, so it heads its own
)

// Extent is how much of a member was copied. The numbers are stored.
type Extent uint8

// The extents.
const (
	All   Extent = iota
	Brief        // the spans that link, since a limit leaves no room for more
	Gone         // nothing: it is no longer held
)

// Coverage is what a [Fetch] asks for, and what a [Reply] gave.
type Coverage struct {
	Version Version // the spans are those of this report
	Via     int     // a batch lists its links to so many traces of the flow
	Extent  Extent
}

// Code reads or writes a coverage:
//
//	coverage = version via extent
func (v *Coverage) Code(c *wire.Codec) {
	wire.Int(c, &v.Version)
	wire.Int(c, &v.Via)
	wire.Int(c, &v.Extent)
}

// Item is one message. Its Kind says which fields count.
type Item struct {
	Kind     Kind
	To, From Address // To decides the shard
	Time     LogTime

	Summary span.Summary
	Hop     Hop
	Member  Member
	Reached Reach
	Covered Coverage
	Via     []Address // of a Fetch: what the member links to in the origin's flow
	Version Version
	Outcome Outcome
	Moved   Piece
	Wall    WallTime
	Inputs  []Input

	Force, Example, Context bool

	// Only a [Reader] sets these.
	Piece  Piece // where the item's spans are
	Pushed bool  // a Report of version 1, which follows the member's spans
}

// Input is one span topic as a router sees it.
type Input struct {
	Topic      string
	Partitions int32
	Times      []PartitionTime // of the partitions that the router owns
}

// PartitionTime promises that nothing earlier than a [LogTime] will come from a partition.
type PartitionTime struct {
	Partition int32
	Time      int64
}

// HasSpans reports whether items of this kind have a [Piece].
func (k Kind) HasSpans() bool {
	return k == Fragment || k == Copy || k == Rewrite || k == Parcel || k == Export
}

// code reads or writes what follows the kind, up to the position of its spans:
//
//	Tick                 = time wall count (topic:bytes partitions count (partition time)*)*
//	Flush                = time force
//	Fragment             = time to summary
//	Recall               = time to example
//	Rewrite              = time to moved
//	Renew                = time to
//	Verdict              = time to outcome version
//	Link, Notice, Sender = time to from hop
//	Report               = time to from hop member
//	Greeting             = time to from hop started(8)
//	Answer               = time to from hop reached
//	Fetch                = time to from coverage count address*
//	Copy                 = time to from context
//	Reply                = time to from coverage
func (it *Item) code(c *wire.Codec) {
	wire.Int(c, &it.Time)
	if it.Kind != Tick && it.Kind != Flush {
		it.To.Code(c)
	}
	switch it.Kind {
	case Tick:
		wire.Int(c, &it.Wall)
		codeInputs(c, &it.Inputs)
	case Flush:
		c.Bool(&it.Force)
	case Fragment:
		CodeSummary(c, &it.Summary)
	case Recall:
		c.Bool(&it.Example)
	case Rewrite:
		wire.Int(c, &it.Moved)
	case Renew:
	case Verdict:
		wire.Int(c, &it.Outcome)
		wire.Int(c, &it.Version)
	case Link, Notice, Sender, Report, Greeting, Answer:
		it.From.Code(c)
		it.Hop.Code(c)
		it.codeAboutLink(c)
	case Fetch:
		it.From.Code(c)
		it.Covered.Code(c)
		CodeAddresses(c, &it.Via)
	case Copy:
		it.From.Code(c)
		c.Bool(&it.Context)
	case Reply:
		it.From.Code(c)
		it.Covered.Code(c)
	default:
		c.Fail()
	}
}

func (it *Item) codeAboutLink(c *wire.Codec) {
	switch it.Kind {
	case Report:
		it.Member.Code(c)
	case Greeting:
		wire.Fixed(c, &it.Member.Started)
	case Answer:
		wire.Int(c, &it.Reached)
	}
}

// CodeAddresses reads or writes a count and so many addresses.
func CodeAddresses(c *wire.Codec, list *[]Address) {
	for i := range wire.List(c, list) {
		(*list)[i].Code(c)
	}
}

func codeInputs(c *wire.Codec, inputs *[]Input) {
	for i := range wire.List(c, inputs) {
		in := &(*inputs)[i]
		c.String(&in.Topic)
		wire.Int(c, &in.Partitions)
		for j := range wire.List(c, &in.Times) {
			wire.Int(c, &in.Times[j].Partition)
			wire.Int(c, &in.Times[j].Time)
		}
	}
}
