package a2aparts

import (
	"bytes"
	"crypto/rand"
	"encoding/json/jsontext"
	"io"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// OutgoingData is a data part that is inserted into the encoded request, since the SDK would scan it again at each level of the
// message.
type OutgoingData struct {
	marker string
	value  jsontext.Value
}

// NewOutgoingData returns an OutgoingData for value, which must be valid JSON.
func NewOutgoingData(value jsontext.Value) *OutgoingData { return &OutgoingData{rand.Text(), value} }

// PlaceholderPart returns the part to give to the SDK instead of the value. It is a map, as A2A 0.3 requires.
func (o *OutgoingData) PlaceholderPart() *a2a.Part {
	return a2a.NewDataPart(map[string]any{o.marker: 0})
}

// ReplacePlaceholder replaces the placeholder in r's body with the value. It does nothing if o is nil.
func (o *OutgoingData) ReplacePlaceholder(r *http.Request) error {
	if o == nil || r.Body == nil {
		return nil
	}
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	body = bytes.Replace(body, []byte(`{"`+o.marker+`":0}`), o.value, 1)
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	return err
}
