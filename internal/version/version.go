// Package version reports the version of this build.
package version

import (
	"cmp"
	"runtime/debug"
)

// release is set by `make dist`.
var release string

// String returns the release version, or else the module version that Go derived from the checkout's tag and commit.
func String() string {
	var moduleVersion string
	if info, ok := debug.ReadBuildInfo(); ok {
		moduleVersion = info.Main.Version
	}
	return cmp.Or(release, moduleVersion, "(devel)")
}
