// Package segment stores the trail: every event by sequence, from 1, and their Merkle tree.
//
// # Files
//
// A directory holds consecutive segments, each named by its first sequence in 20 digits. The last is the active
// segment, a .wal file. A full one is rewritten in the background as a compressed .seg file, which is called sealing.
// A file is created or replaced by writing a .tmp file, syncing it, renaming it and syncing the directory.
// Fixed-size integers are big-endian, and checksums are CRC-32C.
//
// A .wal file consists of 512-byte sectors, each ending in the checksum of its other bytes:
//
//	sector 0   "DEVIRWAL", first sequence u64, last synced sequence u64
//	a frame    two or more sectors, each: the frame's first sequence u64, its event count u32, its sector count u32,
//	           the checksum of its payload u32, the sector's index in the frame u32, and 484 bytes of the payload
//	the rest   zeros, written ahead of use
//
// A frame is one Append. Its payload is a uvarint length and the bytes of each event. Padding is 0xFF.
//
// A .seg file has a header and five sections:
//
//	header     "DEVIRSEG", first and last sequence u64, file size u64, an offset u64, length u32 and checksum u32 for each
//	           of the next three sections, the SHA-256 of all five, and the header's checksum
//	index      one bit for each event, lowest first, set if its content is removed; then for each block its event
//	           count, and the length and checksum of its envelopes and of its contents, all u32
//	tree       the frontier before the first leaf and after the last, each lowest level first; then the hash of every
//	           subtree of 256 leaves or more that ends in the segment, in the order of tlog.StoredHashIndex
//	subjects   for each event, the low 16 bits of its subject's checksum
//	envelopes  for each block: a uvarint count, the SHA-256 of that many contents, and a zstd frame with, for each event,
//	           the uvarint offset of its content (0 for none), a uvarint length, and the event without its content
//	contents   for each block that has any: a zstd frame with a uvarint length and the content of each event
//
// # Torn writes and damage
//
// A disk writes a sector atomically, and a frame's sector is only ever written over zeros or over the same bytes. So
// after a power failure each is valid or zero, and any other is damage, even in the last frame. Sector 0 is rewritten
// after each fdatasync and becomes durable with the next, so a zeroed or truncated frame is damage too.
// Only an incomplete frame past that record is a torn tail, and Open discards it and all that follows.
//
// The files cannot reveal an older or emptied directory, a deleted active file whose predecessor is not yet sealed, or
// whole sectors of the last Sync that are zeroed or cut off after a power failure. To detect those, compare
// Log.LastSeq with a position that is stored elsewhere.
//
// # Invariants
//
//   - Segments are sealed in order, and only after the next .wal file is durable. So the last file is a .wal file.
//   - Content is removed from a .seg file only after the removal of its .wal file is durable. So if both exist, they hold the same events.
//   - Removing content changes no envelope and no hash.
//   - The events of every .wal file are also in memory, and are read from there.
package segment
