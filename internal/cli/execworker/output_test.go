package execworker

import (
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestDecodeOutputFollowsAByteOrderMark(t *testing.T) {
	for encoding, stdout := range map[string]string{"none": "{}\n", "UTF-8": "\ufeff{}\r\n", "UTF-16": "\xff\xfe{\x00}\x00"} {
		expect.Equal(t, encoding, string(decodeOutput([]byte(stdout))), "{}")
	}
}
