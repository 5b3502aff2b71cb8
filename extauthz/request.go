package extauthz

import (
	"bytes"
	"strings"

	"github.com/pacegate/pacegate/envoy/wire"
	"github.com/pacegate/pacegate/internal/decision"
)

// Field numbers of CheckRequest and of the types that it uses.
const (
	checkAttributes, attributesRequest, attributesExtensions, requestHTTP = 1, 4, 10, 2

	httpMethod, httpHeaders, httpPath, httpHost = 2, 3, 4, 5
	httpBody, httpRawBody, httpHeaderMap        = 11, 12, 13
	headerRawValue                              = 3
)

// checkRequest is what Pacegate uses of a CheckRequest.
type checkRequest struct {
	wire.Reader
	// line is empty unless the route names one.
	line               string
	method, host, path string
	body               []byte
	headers            []header
}

type header struct{ name, value string }

// Decode implements wire.Decoder.
func (r *checkRequest) Decode(raw []byte) {
	for f := range r.Fields(r.Field(raw, checkAttributes).Bytes) {
		switch f.Number {
		case attributesRequest:
			r.readHTTP(r.Field(f.Bytes, requestHTTP).Bytes)
		case attributesExtensions:
			if key, value := r.Pair(f.Bytes); string(key) == decision.EntryLine {
				r.line = string(value)
			}
		}
	}
}

func (r *checkRequest) readHTTP(raw []byte) {
	r.headers = make([]header, 0, 4)
	for f := range r.Fields(raw) {
		switch f.Number {
		case httpMethod:
			r.method = string(f.Bytes)
		case httpHost:
			r.host = string(f.Bytes)
		case httpPath:
			r.path = string(f.Bytes)
		case httpBody, httpRawBody:
			r.body = bytes.Clone(f.Bytes)
		case httpHeaders:
			name, value := r.Pair(f.Bytes)
			r.headers = append(r.headers, header{string(name), string(value)})
		case httpHeaderMap:
			r.readRawHeaders(f.Bytes)
		}
	}
}

func (r *checkRequest) readRawHeaders(raw []byte) {
	texts := wire.CopyTexts(raw)
	for entry := range r.Fields(raw) {
		var h header
		for f := range r.Fields(entry.Bytes) {
			switch f.Number {
			case wire.PairKey:
				h.name = texts.Of(f.Bytes)
			case wire.PairValue, headerRawValue:
				h.value = texts.Of(f.Bytes)
			}
		}
		r.headers = append(r.headers, h)
	}
}

// header joins the values of a repeated header with commas, as Envoy does unless it sends raw headers.
func (r *checkRequest) header(name string) string {
	values := make([]string, 0, 1)
	for _, h := range r.headers {
		if h.name == name {
			values = append(values, h.value)
		}
	}
	return strings.Join(values, ",")
}
