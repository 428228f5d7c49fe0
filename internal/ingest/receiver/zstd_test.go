package receiver_test

import (
	"io"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip"
)

func init() { encoding.RegisterCompressor(zstdCompressor{}) } // gRPC allows it at no other time

// zstdCompressor lets a client send zstd. It cannot unpack, since the receiver must not leave that to gRPC.
type zstdCompressor struct{ encoding.Compressor }

func (zstdCompressor) Name() string { return "zstd" }

func (zstdCompressor) Compress(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }
