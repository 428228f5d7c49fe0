package receiver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spanloom/spanloom/internal/format/textio"
	"github.com/spanloom/spanloom/internal/memory"
)

const (
	// An upload is read in chunks that double, so that it holds at most twice what it has sent.
	firstChunk, lastChunk = 4 << 10, 64 << 10
	// smallUpload is the size up to which an upload may use the room that larger ones must leave.
	smallUpload = 1 << 20
	// chunkTimeout is how long a larger upload may take over a chunk.
	chunkTimeout = 5 * time.Second
	// grpcPrefixBytes precede a gRPC message.
	grpcPrefixBytes = 5
)

var (
	errBusy    = unavailable("the receiver is busy; try again, or raise limits.memory")
	errStalled = unavailable("the request did not arrive in time")
)

// intake bounds the memory of requests. While one arrives it is charged only for what it has
// sent, so a stalled sender keeps nobody waiting. Once whole, it waits its turn to be unpacked.
type intake struct {
	maxBytes int64 // of one request, packed or unpacked
	spare    int64 // room for others beside a request of that size
	tooLarge error

	account  *memory.Account // of all that has arrived or is unpacked
	arrived  atomic.Int64
	unpacked *semaphore.Weighted
}

func newIntake(maxBytes int64, pool *memory.Pool) *intake {
	key := "receiver.max_request_bytes"
	if largest := int64(pool.LargestInput()); largest < maxBytes {
		maxBytes, key = largest, "limits.memory"
	}
	spare := max(int64(pool.Receiver)/2, smallUpload)
	return &intake{
		maxBytes: maxBytes, spare: spare, account: memory.NewAccount(pool.Receiver, pool.Turn), unpacked: semaphore.NewWeighted(maxBytes + spare),
		tooLarge: status.Errorf(codes.ResourceExhausted, "the request is over %d bytes; send smaller batches, or raise %s", maxBytes, key),
	}
}

// whole calls next once the body of a request is in memory, and otherwise calls refuse with a gRPC status.
func (in *intake) whole(next http.Handler, refuse func(http.ResponseWriter, *http.Request, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u := upload{intake: in}
		defer u.release()
		if err := u.read(r.Context(), r.Body, http.NewResponseController(w)); err != nil {
			u.release()
			// A sender that is cut off while it writes may never see the answer.
			_, _ = io.CopyN(io.Discard, r.Body, in.maxBytes)
			refuse(w, r, err)
			return
		}
		r.Body, r.ContentLength = io.NopCloser(&u.chunks), u.size
		next.ServeHTTP(w, r)
	})
}

// upload is the body of one request, as it was sent.
type upload struct {
	*intake
	chunks        net.Buffers // reading them frees them
	size, charged int64
}

func (u *upload) read(ctx context.Context, body io.Reader, conn *http.ResponseController) error {
	end := time.Now().Add(requestTimeout)
	ctx, cancel := context.WithDeadline(ctx, end)
	defer cancel()
	for u.size <= u.maxBytes+grpcPrefixBytes {
		room := u.maxBytes + 2*u.spare
		if u.size > smallUpload {
			room -= u.spare
			_ = conn.SetReadDeadline(time.Now().Add(min(chunkTimeout, time.Until(end)))) // both versions of HTTP support it
		}
		size := min(max(u.size, firstChunk), lastChunk)
		if err := u.charge(ctx, size, room); err != nil {
			return err
		}
		chunk := bytes.NewBuffer(make([]byte, 0, size))
		n, err := io.CopyN(chunk, body, size-bytes.MinRead) // or the buffer would grow
		u.chunks, u.size = append(u.chunks, chunk.Bytes()), u.size+n
		switch {
		case errors.Is(err, io.EOF):
			_ = conn.SetReadDeadline(time.Time{}) // or its passing would cancel the request
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return errStalled
		case err != nil:
			return status.Errorf(codes.InvalidArgument, "read the request: %v", err)
		}
	}
	return u.tooLarge
}

// charge counts the next chunk, unless all uploads together would then exceed room.
func (u *upload) charge(ctx context.Context, size, room int64) error {
	arrived := u.arrived.Add(size)
	if arrived > room {
		u.arrived.Add(-size)
		return errBusy
	}
	u.charged += size
	if err := u.account.Charge(ctx, size); err != nil {
		return errBusy
	}
	return nil
}

func (u *upload) release() {
	u.account.Release(u.charged)
	u.arrived.Add(-u.charged)
	u.chunks, u.charged = nil, 0
}

// unpack waits until there is room for the largest request, and returns the plain form of the one that read gives.
// Compression is recognised by content, so the limit holds whatever a header says. Call done when finished with it.
func (in *intake) unpack(ctx context.Context, read func() ([]byte, error)) (body []byte, done func(), err error) {
	if err := in.unpacked.Acquire(ctx, in.maxBytes); err != nil {
		return nil, nil, errBusy
	}
	var kept int64
	defer func() { in.unpacked.Release(in.maxBytes - kept) }()
	packed, err := read()
	if err != nil {
		return nil, nil, err
	}
	body, err = textio.DecodeUpTo(packed, int(in.spare))
	if errors.Is(err, textio.ErrTooLarge) {
		defer in.account.Release(in.maxBytes)
		if err := in.account.Charge(ctx, in.maxBytes); err != nil {
			return nil, nil, errBusy
		}
		body, err = textio.DecodeUpTo(packed, int(in.maxBytes))
	}
	switch {
	case errors.Is(err, textio.ErrTooLarge), int64(len(body)) > in.maxBytes:
		return nil, nil, in.tooLarge
	case err != nil:
		return nil, nil, status.Errorf(codes.InvalidArgument, "read the request: %v", err)
	}
	size := int64(len(body))
	if err := in.account.Charge(ctx, size); err != nil {
		in.account.Release(size)
		return nil, nil, errBusy
	}
	kept = min(size+partBytes, in.maxBytes)
	return body, func() {
		in.collect(size)
		in.account.Release(size)
		in.unpacked.Release(kept)
	}, nil
}

// collect frees a copy of a request now, if it was large. The next is allocated at once, before the collector would.
func (in *intake) collect(size int64) {
	if size > in.spare {
		runtime.GC()
	}
}
