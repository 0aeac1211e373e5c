package segment

import (
	"encoding/binary"
	"hash/crc32"
)

var castagnoliTable = crc32.MakeTable(crc32.Castagnoli)

func computeChecksum(data []byte) uint32 { return crc32.Checksum(data, castagnoliTable) }

// appendChecksum appends the checksum of out[start:].
func appendChecksum(out []byte, start int) []byte {
	return binary.BigEndian.AppendUint32(out, computeChecksum(out[start:]))
}

// hasValidChecksum reports whether data ends in the checksum of its other bytes.
func hasValidChecksum(data []byte) bool {
	end := len(data) - crc32.Size
	return binary.BigEndian.Uint32(data[end:]) == computeChecksum(data[:end])
}

// appendRecord appends the length of record as a uvarint, and then record.
func appendRecord(out, record []byte) []byte {
	return append(binary.AppendUvarint(out, uint64(len(record))), record...)
}

// cutRecord inverts appendRecord.
func cutRecord(data []byte) (record, rest []byte, isValid bool) {
	length, start := binary.Uvarint(data)
	if start <= 0 || length > uint64(len(data)-start) {
		return nil, nil, false
	}
	end := start + int(length)
	return data[start:end:end], data[end:], true
}

// splitRecords returns the first count records of data, which they alias.
func splitRecords(data []byte, count int) (records [][]byte, isValid bool) {
	if count > len(data) {
		return nil, false
	}
	records = make([][]byte, count)
	for i := range records {
		records[i], data, isValid = cutRecord(data)
		if !isValid {
			return nil, false
		}
	}
	return records, true
}
