package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spanloom/spanloom/internal/format/textio"
	"github.com/spanloom/spanloom/internal/memory"
)

// Unpacker decompresses the batches that a client fetches, within a budget.
//
// A fetch is limited in compressed bytes, and the client unpacks all of it at once. Over the
// budget, each value of a batch is therefore packed again by itself, and stays small until its turn.
// The reader must use [Unpacker.Open] on each value.
type Unpacker struct {
	small, large kgo.Decompressor
	pause        func(failures int) time.Duration // the client's own, between retries
	packer       *zstd.Encoder
	budget       int
	turn         *memory.Turn // for what is large

	refused atomic.Bool // the last batch was too large

	mu   sync.Mutex // one batch at a time
	held int
}

// NewUnpacker returns an unpacker that refuses a batch of over maxBatch bytes with [kgo.ErrMaxDecompress].
// A batch or a value of over half of the budget is a large job, and waits for the turn.
func NewUnpacker(maxBatch, budget int, turn *memory.Turn) (*Unpacker, error) {
	small, smallErr := boundedClient(min(budget/2, maxBatch))
	large, largeErr := boundedClient(maxBatch)
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	if err := errors.Join(smallErr, largeErr, err); err != nil {
		return nil, err
	}
	return &Unpacker{
		small:  small.OptValue(kgo.WithDecompressor).(kgo.Decompressor),
		large:  large.OptValue(kgo.WithDecompressor).(kgo.Decompressor),
		pause:  large.OptValue(kgo.RetryBackoffFn).(func(int) time.Duration),
		packer: packer, budget: budget, turn: turn,
	}, nil
}

// boundedClient returns a closed client. Only a client can make a decompressor with a limit.
func boundedClient(maxBatch int) (*kgo.Client, error) {
	client, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(maxBatch), kgo.FetchMaxBytes(1), kgo.FetchMaxPartitionBytes(1))
	if err == nil {
		client.Close()
	}
	return client, err
}

// Options returns those of a client that uses the unpacker.
func (u *Unpacker) Options() []kgo.Opt {
	return []kgo.Opt{kgo.WithDecompressor(u), kgo.RetryBackoffFn(func(failures int) time.Duration {
		// A refusal counts as a failed fetch. A run of them must not hold up every partition for seconds each.
		refused := u.refused.Swap(false)
		if refused {
			return time.Millisecond
		}
		return u.pause(failures)
	})}
}

// Holding says how many bytes of fetched values the reader still has. Call it after each poll that brings any.
func (u *Unpacker) Holding(bytes int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.held = bytes
}

// Decompress implements [kgo.Decompressor].
func (u *Unpacker) Decompress(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	records, err := u.small.Decompress(packed, codec)
	if errors.Is(err, kgo.ErrMaxDecompress) {
		u.takeTurn()
		defer u.turn.End()
		records, err = u.large.Decompress(packed, codec)
	}
	u.refused.Store(errors.Is(err, kgo.ErrMaxDecompress))
	if u.held+len(records) > u.budget {
		records = u.packValues(records)
	}
	u.held += len(records)
	return records, err
}

// Open calls read with a fetched value, which may still be compressed. Read must unpack that within a limit of its own.
func (u *Unpacker) Open(value []byte, read func(value []byte)) {
	if textio.Compressed(value) {
		plain, err := textio.DecodeUpTo(value, u.budget/2)
		if err == nil {
			value = plain
		} else if errors.Is(err, textio.ErrTooLarge) {
			u.takeTurn()
			defer u.turn.End()
		}
	}
	read(value)
}

// takeTurn waits for the large jobs that are ahead, each of which ends by itself.
func (u *Unpacker) takeTurn() {
	_ = u.turn.Take(context.Background()) // it fails only if its context ends
}

// packValues returns the records of a batch with their values compressed. What it cannot read is left to the client.
func (u *Unpacker) packValues(records []byte) []byte {
	var smaller, value, encoded []byte
	for rest := records; len(rest) > 0; {
		var record kmsg.Record
		length, n := binary.Varint(rest)
		if length <= 0 || length > int64(len(rest)-n) || record.ReadFrom(rest[:n+int(length)]) != nil {
			return records
		}
		rest = rest[n+int(length):]
		value = u.packer.EncodeAll(record.Value, value[:0])
		if len(value) < len(record.Value)/2 {
			record.Value = value
		}
		record.Length = 0 // takes one byte
		encoded = record.AppendTo(encoded[:0])[1:]
		smaller = append(binary.AppendVarint(smaller, int64(len(encoded))), encoded...)
	}
	return smaller
}
