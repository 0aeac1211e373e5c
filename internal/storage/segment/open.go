package segment

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Open opens the log in directory, or creates it. It discards a torn tail, and what remains is durable. It reads every
// .wal file and the header of every .seg file, and fails with a *DamageError if one is damaged, truncated or missing.
func Open(directory string, options Options) (*Log, error) {
	return OpenAndRepair(directory, options, nil)
}

// OpenAndRepair is Open, except that it repairs the damage that it finds, as Log.Repair does. It calls read only for
// lost events. If the end of the log is unknown, it copies events until read returns ErrNoEvent. A nil read repairs nothing.
func OpenAndRepair(directory string, options Options, read func(seq uint64) ([]byte, error)) (*Log, error) {
	l := &Log{
		directory: directory, fs: cmp.Or[FS](options.FS, OSFS{}), segmentBytes: cmp.Or(max(options.SegmentBytes, 0), DefaultSegmentBytes),
		logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)), recoverDamage: options.Recover,
		sealSignal: make(chan struct{}, 1), stopSignal: make(chan struct{}),
	}
	err := l.loadDirectory(read)
	if err != nil {
		if l.writer != nil {
			err = errors.Join(err, l.writer.file.Close())
		}
		return nil, fmt.Errorf("opening the trail: %w", err)
	}
	l.sealer.Go(l.runSealer)
	l.wakeSealer()
	return l, nil
}

// segmentFile is a parsed file name.
type segmentFile struct {
	firstSeq uint64
	isSealed bool
}

func (l *Log) loadDirectory(read readFunc) error {
	files, err := l.prepareDirectory()
	if err != nil {
		return err
	}
	for len(files) > 0 {
		file, isMissing := files[0], files[0].firstSeq > l.LastSeq()+1
		if isMissing {
			file = segmentFile{l.LastSeq() + 1, true}
		} else {
			files = files[1:]
		}
		var next segmentFile
		if len(files) > 0 {
			next = files[0]
		}
		switch {
		case file.firstSeq <= l.LastSeq() || file.isSealed && len(l.unsealed) > 0:
			err = l.newOverlapError(file)
		case file.isSealed:
			err = l.loadSealed(file.firstSeq, next, read)
		default:
			err = l.loadUnsealed(file.firstSeq, next.firstSeq, read)
		}
		if err != nil {
			return err
		}
	}
	if l.writer == nil {
		return l.loadUnsealed(l.LastSeq()+1, 0, read)
	}
	return nil
}

func (l *Log) newOverlapError(file segmentFile) error {
	extension := activeExtension
	if file.isSealed {
		extension = sealedExtension
	}
	return &DamageError{
		Path: l.formatPath(file.firstSeq, extension), FirstSeq: file.firstSeq, LastSeq: l.LastSeq(),
		Cause: errors.New("it overlaps the previous segment, or is sealed and follows an unsealed one"),
	}
}

// prepareDirectory creates the directory and its first file if needed, and lists the segments in order.
// It omits a .seg file whose .wal file exists, since sealing that again replaces it.
func (l *Log) prepareDirectory() (files []segmentFile, err error) {
	err = l.fs.MakeDirectory(l.directory)
	if err != nil {
		return nil, err
	}
	names, err := l.removeTemporaryFiles()
	if err != nil {
		return nil, err
	}
	err = errors.Join(l.fs.SyncDirectory(l.directory), l.fs.SyncDirectory(filepath.Dir(filepath.Clean(l.directory))))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		extension := filepath.Ext(name)
		firstSeq, parseErr := strconv.ParseUint(strings.TrimSuffix(name, extension), 10, 62)
		if parseErr != nil || extension != sealedExtension && extension != activeExtension {
			continue
		}
		if len(files) > 0 && files[len(files)-1].firstSeq == firstSeq {
			files = files[:len(files)-1]
		}
		files = append(files, segmentFile{firstSeq, extension == sealedExtension})
	}
	if len(files) == 0 {
		_, err = l.writeUnsealedFile(unsealedSegment{firstSeq: 1})
		files = []segmentFile{{firstSeq: 1}}
	}
	return files, err
}

// removeTemporaryFiles removes what an interrupted write left, and returns the names that the directory had.
// Once the log is open, the caller holds sealMutex and syncMutex.
func (l *Log) removeTemporaryFiles() ([]string, error) {
	names, err := l.fs.ListDirectory(l.directory)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if strings.HasSuffix(name, activeExtension+temporaryExtension) || strings.HasSuffix(name, sealedExtension+temporaryExtension) {
			err = errors.Join(err, l.fs.Remove(filepath.Join(l.directory, name)))
		}
	}
	return names, err
}

// loadSealed adds the .seg file at firstSeq. next is the following file, or zero.
func (l *Log) loadSealed(firstSeq uint64, next segmentFile, read readFunc) error {
	s, err := l.openSealed(firstSeq)
	if damage, isDamage := errors.AsType[*DamageError](err); isDamage {
		damage.LastSeq, damage.IsEndUnknown = cmp.Or(s.LastSeq, max(next.firstSeq, firstSeq)-1), s.LastSeq == 0 && next.firstSeq == 0
		if read == nil || damage.IsEndUnknown {
			return damage
		}
		var following *Sealed
		if next == (segmentFile{damage.LastSeq + 1, true}) {
			following, _ = l.openSealed(next.firstSeq) // Its own damage is reported when it is loaded.
		}
		err = l.repairSealed(damage, firstSeq, damage.LastSeq, following, read)
	} else if err == nil {
		l.sealed = append(l.sealed, s)
	}
	if err == nil {
		l.lastSeq.Store(l.sealed[len(l.sealed)-1].LastSeq)
	}
	return err
}

// loadUnsealed adds the .wal file at firstSeq. nextSeq is the first sequence of the following file, or 0 if this is the active segment.
func (l *Log) loadUnsealed(firstSeq, nextSeq uint64, read readFunc) error {
	file, err := l.readUnsealedFile(firstSeq, max(nextSeq, 1)-1, l.readFile)
	if err != nil {
		return err
	}
	if file.damage != nil {
		if read == nil {
			return file.damage
		}
		err = l.repairUnsealed(file, read)
		if err != nil {
			return err
		}
		return l.loadUnsealed(firstSeq, nextSeq, nil)
	}
	s := &unsealedSegment{firstSeq: firstSeq}
	for _, f := range file.frames[:file.intactCount] {
		s.events = append(s.events, f.events...)
	}
	l.unsealed = append(l.unsealed, s)
	l.lastSeq.Add(uint64(len(s.events)))
	if nextSeq != 0 {
		return nil
	}
	return l.resumeWriting(file)
}

// resumeWriting opens the active file and truncates it after its intact frames. It writes those past the
// header's record again, since they may be only in the page cache.
func (l *Log) resumeWriting(file *unsealedFile) error {
	intact, size := file.frames[:file.intactCount], int64(sectorSize)
	if len(intact) > 0 {
		size = int64(intact[len(intact)-1].endSector) * sectorSize
	}
	if len(intact) < len(file.frames) {
		l.logger.Info("discarding an incomplete write at the end of the trail", "path", file.path, "last_seq", l.LastSeq())
	}
	err := l.openWriter(file.firstSeq, size)
	if err != nil {
		return err
	}
	w := l.writer
	if index := slices.IndexFunc(intact, func(f storedFrame) bool { return f.firstSeq > file.syncedSeq }); index >= 0 {
		w.syncedSize = int64(intact[index].startSector) * sectorSize
		for _, stored := range intact[index:] {
			f, _ := newFrame(stored.firstSeq, stored.events)
			w.unsyncedFrames = append(w.unsyncedFrames, f)
		}
	}
	return errors.Join(w.file.Truncate(size), l.flushFrames(), w.file.SyncData())
}
