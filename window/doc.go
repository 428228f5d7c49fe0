// Package window decides when a flow has waited long enough for spans, and
// gathers it at its origin from the shards that hold its traces.
//
// # The caller's duties
//
// A [Shard] is a state machine over one partition of the shard topic. Time
// comes in its records, storage and policies come through interfaces, and it
// takes no locks. Its caller must:
//
//  1. Pass every record to [Shard.Append], in order.
//  2. Call [Shard.Step] while [Shard.Due]: at once if [Shard.Urgent], and otherwise when no record is waiting.
//     Commit each [Batch] in order, atomically with its journal entry. Batches may share a transaction.
//  3. Throw the shard away after any error, or any commit that may have failed.
//     A new one recovers through [Shard.Replay] and [Shard.Resume].
//
// Append only takes note. All that is decided or sent happens in a review, which
// Step gives each trace that is due. A trace is in one phase at a time, and
// between reviews it may rest on a shelf, on disk, until [Config.Hold] ends.
//
// # The files
//
// A trace's life is in phase.go, append.go, deadline.go, review.go and judge.go, and can be read alone.
// The files named link are the protocol between linked traces, and those named shared split a trace into parts.
// Only version1.go knows what the first release stored.
//
// # A flow
//
// A trace that links to another is downstream of it. An origin has nothing
// upstream, and its flow is itself and its members: all that is downstream.
// A member sends upstream a report, without spans. Only if the reports say that
// the flow may be kept does the origin fetch the spans. It ends with a verdict.
// (While most flows are kept, a member does not wait to be asked: see link_ahead.go.)
// Each message is described at [shardlog.Kind].
//
// So when a consumer fails after its producer was judged and dropped:
//
//	producer                            consumer
//	resting: dropped, but still held
//	collecting        ◀─── Notice ───   collecting: its link and spans arrive
//	awaiting          ◀─── Report ───   awaiting: it failed, so it wants a verdict
//	fetching          ──── Fetch ───▶
//	                  ◀ Copy, Reply ─
//	publishes both    ─── Verdict ──▶
//	resting                             resting
//
// Had the producer's hold ended, its shard would answer the notice with Missing,
// and the consumer would be an origin itself. It becomes one too if no verdict
// comes, so no limit or lost state upstream can lose a trace that should be kept.
// Nobody waits before reporting, so cycles cannot deadlock.
//
// A trace whose spans link to different requests is shared. It gives each such span
// and its descendants to a part, which from then on is a trace like any other.
// A trace that outgrows a limit hands all it has to a segment, which is one too.
package window
