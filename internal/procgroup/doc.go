// Package procgroup runs a command so that its descendants end with it.
package procgroup
