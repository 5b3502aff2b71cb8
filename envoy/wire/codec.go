// Package wire reads and writes protobuf messages without their generated types, for the calls that Envoy makes for
// every message.
//
// There are two reasons for it. The generated types decode every field into a tree of pointers and maps, which costs about as
// much as the decision itself. They also fail a whole call on a string that is not UTF-8, which a sender could use to
// get past a filter that fails open.
package wire

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// Codec is gRPC's protobuf codec, which also receives into a Decoder and sends an Encoded.
var Codec encoding.CodecV2 = codec{encoding.GetCodecV2(proto.Name)}

// Decoder is a message that reads itself.
type Decoder interface {
	// Decode must not keep raw, whose memory is reused.
	Decode(raw []byte)
}

// Encoded is a message that is ready to be sent.
type Encoded struct {
	buffer mem.SliceBuffer
	slice  [1]mem.Buffer
}

// Encode prepares a message for sending. The caller must not change it afterwards.
func Encode(message Message) *Encoded {
	encoded := &Encoded{buffer: mem.SliceBuffer(message)}
	encoded.slice[0] = &encoded.buffer
	return encoded
}

// Bytes returns the message in wire format.
func (e *Encoded) Bytes() []byte { return e.buffer }

type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, into any) error {
	decoder, decodesItself := into.(Decoder)
	if !decodesItself {
		return c.CodecV2.Unmarshal(data, into)
	}
	raw := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer raw.Free()
	decoder.Decode(raw.ReadOnlyData())
	return nil
}

func (c codec) Marshal(from any) (mem.BufferSlice, error) {
	if encoded, is := from.(*Encoded); is {
		return encoded.slice[:], nil
	}
	return c.CodecV2.Marshal(from)
}
