package receiver

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const maxStreamsPerConn = 64

// newGRPCServer lets net/http speak HTTP/2, since gRPC's own server does not show a message while it arrives.
func newGRPCServer(s *sink, g guard) *http.Server {
	fail := func(stream grpc.ServerStream, err error) error {
		sender, _ := peer.FromContext(stream.Context()) // a server's stream always has one
		s.hooks.Monitor.noteRequest(sender.Addr.String(), err)
		return err
	}
	unknown := func(_ any, stream grpc.ServerStream) error {
		return fail(stream, status.Error(codes.Unimplemented, "the services are those of OTLP for traces, logs and metrics"))
	}
	server := grpc.NewServer(grpc.ForceServerCodecV2(rawCodec{s.intake}), grpc.MaxRecvMsgSize(int(s.intake.maxBytes)), grpc.UnknownServiceHandler(unknown))
	for service, export := range map[string]exportFunc{
		"opentelemetry.proto.collector.trace.v1.TraceService":     s.traces,
		"opentelemetry.proto.collector.logs.v1.LogsService":       s.logs,
		"opentelemetry.proto.collector.metrics.v1.MetricsService": s.metrics,
	} {
		// To a client this is a unary method. As a stream, it is copied only when the handler asks.
		handler := func(_ any, stream grpc.ServerStream) error {
			response, err := s.handle(stream.Context(), func() (body []byte, err error) {
				err = stream.RecvMsg(&body)
				return body, err
			}, export)
			if err != nil {
				return fail(stream, err)
			}
			return stream.SendMsg(response)
		}
		server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Streams: []grpc.StreamDesc{{StreamName: "Export", Handler: handler}}}, nil)
	}
	refuse := s.hooks.Monitor.counting(refuseGRPC)
	h2 := newServer(g.authenticate(s.intake.whole(stillPacked(server), refuse), refuse), g.serverTLS(), s.hooks.Monitor)
	h2.Protocols, h2.HTTP2 = new(http.Protocols), &http.HTTP2Config{MaxConcurrentStreams: maxStreamsPerConn}
	h2.Protocols.SetUnencryptedHTTP2(h2.TLSConfig == nil)
	h2.Protocols.SetHTTP2(h2.TLSConfig != nil)
	return h2
}

// stillPacked hides a message's compression from gRPC, which would unpack it while another large job has the memory.
// [intake.unpack] waits for its turn.
func stillPacked(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if encoding := r.Header.Get("Grpc-Encoding"); encoding == "gzip" || encoding == "zstd" {
			r.Header.Del("Grpc-Encoding")
			compressedFlag := make([]byte, 1)
			n, _ := r.Body.Read(compressedFlag) // the body is in memory, and gRPC reports an empty one
			compressedFlag[0] = 0
			r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(compressedFlag[:n]), r.Body))
		}
		next.ServeHTTP(w, r)
	})
}

// refuseGRPC answers with a status alone, which gRPC allows in the headers.
func refuseGRPC(w http.ResponseWriter, _ *http.Request, err error) {
	refusal := status.Convert(err)
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Grpc-Status", strconv.Itoa(int(refusal.Code())))
	w.Header().Set("Grpc-Message", url.PathEscape(refusal.Message()))
	if details, err := proto.Marshal(refusal.Proto()); err == nil {
		w.Header().Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(details))
	}
}

// rawCodec leaves requests as bytes, which is how they are scanned and written.
type rawCodec struct{ intake *intake }

func (rawCodec) Name() string { return "proto" }

func (c rawCodec) Unmarshal(data mem.BufferSlice, into any) error {
	c.intake.collect(int64(data.Len())) // gRPC has copied the upload, and here is a third copy
	*into.(*[]byte) = data.Materialize()
	return nil
}

func (rawCodec) Marshal(response any) (mem.BufferSlice, error) {
	data, err := proto.Marshal(response.(proto.Message))
	return mem.BufferSlice{mem.SliceBuffer(data)}, err
}
