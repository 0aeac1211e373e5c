package state

import (
	"encoding/binary"
	"errors"
	"time"
)

var errMalformedRecord = errors.New("a record is malformed")

// codec encodes or decodes a binary record, so that one function defines both directions. Each method appends
// the value that its argument points to or, if isDecoding, consumes a value from data and stores it there.
type codec struct {
	data       []byte
	isDecoding bool
	// isMalformed is set once decoding has run past the end of data.
	isMalformed bool
}

func newDecoder(data []byte) *codec { return &codec{data: data, isDecoding: true} }

// checkDecoded returns an error unless c has decoded exactly its data.
func (c *codec) checkDecoded() error {
	if c.isMalformed || len(c.data) > 0 {
		return errMalformedRecord
	}
	return nil
}

// codeInteger codes a zigzag varint.
func (c *codec) codeInteger[T ~int | ~int64 | ~uint64](value *T) {
	if !c.isDecoding {
		c.data = binary.AppendVarint(c.data, int64(*value))
		return
	}
	decoded, size := binary.Varint(c.data)
	*value, c.data, c.isMalformed = T(decoded), c.data[max(0, size):], c.isMalformed || size <= 0
}

// codeLength codes the length of a list whose items take at least one byte each.
func (c *codec) codeLength(length int) int {
	c.codeInteger(&length)
	if c.isDecoding && (length < 0 || length > len(c.data)) {
		c.isMalformed = true
		return 0
	}
	return length
}

func (c *codec) codeString(value *string) {
	length := c.codeLength(len(*value))
	if c.isDecoding {
		*value, c.data = string(c.data[:length]), c.data[length:]
	} else {
		c.data = append(c.data, *value...)
	}
}

// codeFlags codes flags as the bits of one integer.
func (c *codec) codeFlags(flags ...*bool) {
	var bits uint64
	for index, flag := range flags {
		if *flag {
			bits |= 1 << index
		}
	}
	c.codeInteger(&bits)
	for index, flag := range flags {
		if c.isDecoding {
			*flag = bits&(1<<index) != 0
		}
	}
}

// codeTime codes a UTC time as seconds and nanoseconds, which cannot overflow. The zero time takes one byte.
func (c *codec) codeTime(value *time.Time) {
	var nanosecondsPlusOne int64
	if !value.IsZero() {
		nanosecondsPlusOne = int64(value.Nanosecond()) + 1
	}
	c.codeInteger(&nanosecondsPlusOne)
	if nanosecondsPlusOne == 0 {
		return
	}
	seconds := value.Unix()
	c.codeInteger(&seconds)
	if c.isDecoding {
		*value = time.Unix(seconds, nanosecondsPlusOne-1).UTC()
	}
}

// codeList codes a list with codeItem. An empty list decodes as nil.
func (c *codec) codeList[T any](list *[]T, codeItem func(*T)) {
	length := c.codeLength(len(*list))
	if c.isDecoding && length > 0 {
		*list = make([]T, length)
	}
	for index := range length {
		codeItem(&(*list)[index])
	}
}
